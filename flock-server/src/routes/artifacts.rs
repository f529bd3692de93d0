//! Reads artifacts.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use flock_core::AnyArtifact;
use flock_core::store::{Query, RunQuery};
use flock_core::unstable::Access;
use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::extract::{Caller, Params, Segment};
use crate::python::boolean;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::server::Shared;
use crate::wire::artifact::{Consumption, Envelope};
use crate::wire::filter::{MAX_PAGE, page_size, with_filter};
use crate::wire::preview::{Detail, PreviewParams};
use crate::wire::run::Usage;

with_filter! {
    pub(super) struct ListParams {
        /// The default is 50.
        #[schemars(range(min = 1, max = 500))]
        limit: Option<usize>,
        offset: usize,
        /// Adds `consumed_by` and `consumptions`.
        #[serde(deserialize_with = "boolean::deserialize")]
        embed_meta: bool,
        #[serde(deserialize_with = "boolean::deserialize")]
        newest_first: bool,
        /// Begins after the artifact with this id.
        after: Option<String>,
        /// Leaves out `total`, which takes a pass over all that match.
        #[serde(deserialize_with = "boolean::deserialize")]
        skip_total: bool,
        /// Gives previews in place of payloads.
        #[serde(deserialize_with = "boolean::deserialize")]
        preview: bool,
        /// Any of these artifacts.
        #[schemars(length(max = 500))]
        id: Vec<String>,
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ArtifactPage {
    /// Oldest first, unless asked otherwise.
    items: Vec<Envelope>,
    pagination: Pagination,
}

#[derive(Serialize, JsonSchema)]
struct Pagination {
    limit: usize,
    offset: usize,
    /// How many match and are visible.
    total: Option<usize>,
}

pub(super) async fn list(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Params(params): Params<ListParams>,
) -> Reply<ArtifactPage> {
    let (limit, offset) = (page_size(params.limit)?, params.offset);
    let mut query = if params.newest_first { Query::new().newest_first() } else { Query::new() };
    if params.id.len() > MAX_PAGE {
        return Err(Refusal::malformed(["query", "id"], format!("it may repeat {MAX_PAGE} times")));
    }
    if !params.id.is_empty() {
        query = query.ids(&params.id);
    }
    if let Some(id) = &params.after {
        query = query.after(caller.cursor(id.into()).await?);
    }
    let (mut matching, mut page, mut total) =
        (pin!(params.filter(&caller).await?.select(query, Detail::of(params.preview), &caller)), Vec::new(), 0);
    while !(params.skip_total && page.len() == limit)
        && let Some(artifact) = matching.try_next().await?
    {
        page.extend((total >= offset && page.len() < limit).then_some(artifact));
        total += 1;
    }
    let mut items = match params.preview {
        true => Envelope::previews(&page, &shared.previews, &caller).await?,
        false => Envelope::all(&page, Detail::Whole, &caller).await?,
    };
    if params.embed_meta {
        add_consumptions(&mut items, &page, &caller).await?;
    }
    Ok(Json(ArtifactPage {
        items,
        pagination: Pagination { limit, offset, total: (!params.skip_total).then_some(total) },
    }))
}

async fn add_consumptions(items: &mut [Envelope], page: &[AnyArtifact], caller: &Access) -> flock_core::Result<()> {
    let mut runs_by_cascade = HashMap::new();
    for (item, artifact) in items.iter_mut().zip(page) {
        let cascade = artifact.correlation_id();
        if !runs_by_cascade.contains_key(cascade) {
            runs_by_cascade.insert(cascade, caller.runs(RunQuery::new().correlation_id(cascade)).await?);
        }
        let runs = runs_by_cascade[cascade].iter();
        let runs = runs.filter(|run| run.failure().is_none() && run.inputs().contains(artifact.id()));
        let consumptions = runs.clone().map(|run| Consumption {
            artifact_id: artifact.id().to_string(),
            consumer: run.agent().to_owned(),
            run_id: run.id().to_string(),
            correlation_id: caller.cascade_name(cascade),
            consumed_at: Moment(run.finished_at()),
        });
        item.consumptions = Some(consumptions.collect());
        item.consumed_by = Some(BTreeSet::from_iter(runs.map(|run| run.agent().to_owned())).into_iter().collect());
    }
    Ok(())
}

pub(super) async fn one(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Segment(id): Segment,
    Params(params): Params<PreviewParams>,
) -> Reply<Envelope> {
    Ok(Json(match params.preview {
        true => Envelope::previews(&[caller.header(id.into()).await?], &shared.previews, &caller).await?.remove(0),
        false => Envelope::one(&caller.artifact(id.into()).await?, &caller).await?,
    }))
}

pub(super) async fn thumbnail(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Segment(id): Segment,
) -> Result<Response, Refusal> {
    let unreadable =
        |error| Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, format!("its image cannot be read: {error}"));
    let thumbnail = match shared.thumbnails.kept(&caller.header((&id).into()).await?) {
        None => shared.thumbnails.make(&caller.artifact(id.into()).await?).await.map_err(unreadable)?,
        kept => kept,
    };
    let thumbnail = thumbnail.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "this artifact has no image"))?;
    Ok(([(header::CONTENT_TYPE, thumbnail.media_type)], thumbnail.bytes).into_response())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Lineage {
    /// The artifact, and then its ancestors, nearest first and 500 at most. Their `parents` are the edges.
    items: Vec<Envelope>,
    truncated: bool,
}

pub(super) async fn lineage(
    caller: Caller,
    Segment(id): Segment,
    Params(params): Params<PreviewParams>,
) -> Reply<Lineage> {
    let all = caller.lineage(id.into()).await?;
    let items = Envelope::all(&all[..all.len().min(MAX_PAGE)], Detail::of(params.preview), &caller).await?;
    Ok(Json(Lineage { items, truncated: all.len() > MAX_PAGE }))
}

/// The model calls of the ended runs that descend from an artifact, and that the caller may see.
#[derive(Serialize, JsonSchema)]
pub(super) struct ArtifactUsage {
    /// Of the runs that are not shared.
    own: Usage,
    /// Of the runs that also took other artifacts of one type, as a batch does, and of what follows from them. It is
    /// not divided.
    shared: Usage,
    total: Usage,
}

pub(super) async fn usage(caller: Caller, Segment(id): Segment) -> Reply<ArtifactUsage> {
    let usage = caller.usage_of(id.into()).await?;
    Ok(Json(ArtifactUsage { own: usage.own().into(), shared: usage.shared().into(), total: usage.total().into() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExplainParams {
    /// By default every agent of the artifact's workflow that consumes its type.
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Explanations {
    explanations: Vec<Explanation>,
}

#[derive(Serialize, JsonSchema)]
struct Explanation {
    agent: String,
    fired: bool,
    /// Whether none of the artifact's consumers may see it.
    withheld: bool,
    /// One sentence a line.
    text: String,
}

pub(super) async fn explain(
    caller: Caller,
    Segment(id): Segment,
    Params(params): Params<ExplainParams>,
) -> Reply<Explanations> {
    let artifact = caller.artifact(id.into()).await?;
    let consumers = caller.agents_around(&artifact).filter(|agent| {
        agent.gates.iter().flat_map(|gate| gate.slots).any(|slot| slot.info.name() == artifact.type_name())
    });
    let agents: Vec<_> = match params.agent {
        Some(agent) => vec![agent],
        None => consumers.map(|agent| agent.name.to_owned()).collect(),
    };
    let mut explanations = Vec::new();
    for agent in agents {
        let found = caller.explain(&agent, artifact.clone()).await?;
        explanations.push(Explanation {
            agent,
            fired: found.fired(),
            withheld: found.is_withheld(),
            text: found.to_string(),
        });
    }
    Ok(Json(Explanations { explanations }))
}
