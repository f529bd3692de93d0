//! Records an engine's replies in a file of JSON Lines, and replays them. This file has the format.

mod recorder;
mod replay;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::recorder::Recorder;
pub use self::replay::Replay;
use crate::{BoxError, Charge, EngineRequest, Result, TokenDetails};

/// The format that added the tool calls. A request without tools is still written in format 1.
const FORMAT_WITH_TOOLS: u32 = 2;

/// One line of a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedReply {
    version: u32,
    agent: String,
    request: Digests,
    calls: Vec<RecordedCall>,
    /// In the order in which they ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<RecordedToolCall>,
    /// Each output's type name and JSON.
    outputs: Vec<(String, Value)>,
}

/// A hash of each part of a request, by the name of the part. The file thus holds no input, and a replay can still tell
/// which part has changed.
type Digests = BTreeMap<String, String>;

/// One call of a model, which a replay charges to the budget again.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedCall {
    model: String,
    /// The input and output tokens that were reserved.
    estimate: (u64, u64),
    charge: Charge,
    #[serde(default, skip_serializing_if = "TokenDetails::is_empty")]
    details: TokenDetails,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedToolCall {
    /// How many of the model calls came before it.
    after_calls: usize,
    tool: String,
    arguments: Value,
    /// Only a hash, since a result may hold data that the file should not.
    result: String,
}

fn digest(mut json: Value) -> String {
    // A `HashMap` iterates in a different order in every process.
    json.sort_all_objects();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, json.to_string().as_bytes()).simple().to_string()
}

fn digest_of_result(result: &Result<Value, BoxError>) -> String {
    digest(result.as_ref().map_or_else(|error| json!({ "error": error.to_string() }), |value| json!({ "ok": value })))
}

/// Hashes a request. Its context is left out, because that may depend on which runs happened to end first.
fn digests(request: &EngineRequest) -> Result<Digests> {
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
    let tools = behavior.tools.iter().map(|tool| json!([tool.name(), tool.description(), tool.parameters()]));
    let parts = [
        ("instructions", json!([contract.description(), request.instructions()])),
        ("inputs", inputs.collect::<Result<_>>()?),
        ("output types", outputs.collect()),
        ("tools", json!([tools.collect::<Value>(), behavior.servers])),
        ("model settings", json!([contract.model(), contract.temperature(), contract.max_tokens()])),
    ];
    let digest_part = |mut part: Value| {
        gather_plain_variants(&mut part);
        digest(part)
    };
    Ok(parts.into_iter().map(|(name, part)| (name.to_owned(), digest_part(part))).collect())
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
