//! The hashes that a recording has in place of a request and of what was read for it. They must never change.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::data::artifact::EXTERNAL;
use crate::data::key::KeySchema;
use crate::data::types::versions::StoredJson;
use crate::store::{Ancestry, Query};
use crate::{AnyArtifact, ArtifactId, BoxError, Ctx, EngineRequest, Result, Tool};

/// A hash of each part of a request, by the name of the part. The file thus holds no input, and a replay can still tell
/// which part has changed.
pub(super) type Digests = BTreeMap<String, String>;

pub(super) fn of_json(mut json: Value) -> String {
    // A `HashMap` iterates in a different order in every process.
    json.sort_all_objects();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, json.to_string().as_bytes()).simple().to_string()
}

pub(super) fn of_result(result: &Result<Value, BoxError>) -> String {
    of_json(result.as_ref().map_or_else(|error| json!({ "error": error.to_string() }), |value| json!({ "ok": value })))
}

pub(super) fn of_state(value: Option<&StoredJson>) -> String {
    of_json(value.iter().map(|value| value.json.parse().unwrap_or_else(|_| json!(value.json))).collect())
}

pub(super) fn of_tools(tools: &[Tool]) -> String {
    of_json(describe_tools(tools))
}

fn describe_tools(tools: &[Tool]) -> Value {
    tools.iter().map(|tool| json!([tool.name(), tool.description(), tool.parameters()])).collect()
}

/// `None` if the run serves no tenant and no principal.
pub(super) fn of_tenant(ctx: &Ctx) -> Option<String> {
    ctx.tenant().or(ctx.principal()).map(|_| of_json(json!([ctx.tenant(), ctx.principal()])))
}

/// `None` if the id of the run's outermost cascade is a UUID, which is likely to be another one next time.
pub(super) fn of_cascade(ctx: &Ctx) -> Option<String> {
    let id = ctx.run.lineage.outermost().to_string();
    Uuid::try_parse(&id).is_err().then(|| of_json(id.into()))
}

/// Hashes what a request is made of, before its engine reads anything.
pub(super) fn of_request(request: &EngineRequest) -> Result<Digests> {
    let contract = request.contract();
    let behavior = &request.ctx().acting().behavior;
    let inputs =
        request.artifacts().iter().map(|input| Ok(json!([input.type_name(), input.schema(), input.to_json()?])));
    let outputs = contract.outputs().iter().map(|output| {
        let (min, max) = output.count().into_inner();
        if output.is_for_each() {
            json!([output.type_name(), output.schema(), "each", min])
        } else {
            // The cap gives an unbounded count the same digest on 32-bit and 64-bit machines.
            json!([output.type_name(), output.schema(), min, max.min(u32::MAX as usize)])
        }
    });
    let parts = [
        ("instructions", json!([contract.description(), request.instructions()])),
        ("inputs", inputs.collect::<Result<_>>()?),
        ("output types", outputs.collect()),
        ("tools", json!([describe_tools(&behavior.tools), behavior.servers])),
        ("model settings", json!([contract.model(), contract.temperature(), contract.max_tokens()])),
    ];
    let digest_part = |mut part: Value| {
        gather_plain_variants(&mut part);
        of_json(part)
    };
    let parts = parts.into_iter().map(|(name, part)| (name, digest_part(part)));
    // These are left out where they are not used, so that older recordings still hold.
    let skills = request.ctx().services.resources.skills.digest_of(request.skill_names());
    let optional_parts = [("examples", contract.examples_digest()), ("skills", skills)];
    let optional_parts = optional_parts.into_iter().filter_map(|(name, digest)| Some((name, digest?)));
    Ok(parts.chain(optional_parts).map(|(name, digest)| (name.to_owned(), digest)).collect())
}

/// The format hashes an enum's unit variants that have no description as one `enum`, before its other variants.
fn gather_plain_variants(json: &mut Value) {
    if let Some(Value::Array(variants)) = json.get_mut("oneOf") {
        let is_plain = |variant: &mut Value| {
            *variant == json!({ "type": "string", "const": variant["const"] })
                || *variant == json!({ "type": "string", "enum": variant["enum"] })
        };
        let names = variants.extract_if(.., is_plain).flat_map(|variant| match &variant["enum"] {
            Value::Array(names) => names.clone(),
            _ => vec![variant["const"].clone()],
        });
        let names: Vec<_> = names.collect();
        if !names.is_empty() {
            variants.insert(0, json!({ "type": "string", "enum": names }));
        }
    }
    match json {
        Value::Array(items) => items.iter_mut().for_each(gather_plain_variants),
        Value::Object(fields) => fields.values_mut().for_each(gather_plain_variants),
        _ => {}
    }
}

/// Hashes artifacts without their ids and times, in an order that does not depend on which run ended first.
///
/// The order of the publishes counts, and so of a chat's turns. So does that of an artifact and what was made from it,
/// and that of the outputs of one run.
pub(super) async fn of_artifacts(ctx: &Ctx, artifacts: &[AnyArtifact]) -> Result<String> {
    let ranks = ranks(ctx, artifacts).await?;
    let mut publishes = Vec::new();
    let mut by_origin = HashMap::<_, Vec<String>>::default();
    for artifact in artifacts {
        let content = content_of(artifact)?;
        let rank = ranks.get(artifact.id());
        if rank.is_none() || artifact.produced_by() == EXTERNAL {
            publishes.push(content.clone());
        }
        by_origin.entry((rank, &artifact.header().origin)).or_default().push(content);
    }
    let mut ranked: Vec<_> = by_origin.into_iter().map(|((rank, _), contents)| (rank, contents)).collect();
    ranked.sort();
    Ok(of_json(json!([publishes, Value::from_iter(ranked.into_iter().map(|(_, contents)| contents))])))
}

fn content_of(artifact: &AnyArtifact) -> Result<String> {
    let mut json = artifact.to_json()?;
    json.sort_all_objects();
    // The schema tells which lists are sets, whose order differs in every process.
    let canonical = KeySchema::of_type(artifact.schema()).encode(json).0;
    Ok(of_json(json!([artifact.type_name(), artifact.produced_by(), String::from_utf8_lossy(&canonical)])))
}

/// For each artifact that the store has: the position of the latest publish that it descends from, and the number of
/// runs on the longest way from there.
async fn ranks(ctx: &Ctx, artifacts: &[AnyArtifact]) -> Result<HashMap<ArtifactId, (usize, usize)>> {
    let store = ctx.services.store();
    let mut ids = Vec::new();
    let mut ancestry = Ancestry::new(store, artifacts.to_vec());
    while !ancestry.generation().is_empty() {
        ids.extend(ancestry.generation().iter().map(|artifact| artifact.id().clone()));
        ancestry.ascend().await?;
    }
    let mut ranks = HashMap::default();
    // The store gives the oldest first, so a parent comes before its child.
    for (position, artifact) in store.artifacts(&Query::new().ids(ids)).await?.iter().enumerate() {
        let after_parents = || {
            let latest = artifact.parents().iter().filter_map(|parent| ranks.get(parent)).max();
            latest.map_or((0, 0), |&(publish, runs)| (publish, runs + 1))
        };
        let rank = if artifact.produced_by() == EXTERNAL { (position + 1, 0) } else { after_parents() };
        ranks.insert(artifact.id().clone(), rank);
    }
    Ok(ranks)
}
