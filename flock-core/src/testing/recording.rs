//! Records an engine's replies in a file of JSON Lines, and replays them.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{BoxError, Charge, Contract, Engine, EngineReply, EngineRequest, Error, Result, TokenDetails};

const FORMAT_VERSION: u32 = 1;

/// One line of a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedReply {
    version: u32,
    agent: String,
    request: Digests,
    calls: Vec<RecordedCall>,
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
    let digest = |mut part: Value| {
        // A `HashMap` iterates in a different order in every process.
        gather_plain_variants(&mut part);
        part.sort_all_objects();
        Uuid::new_v5(&Uuid::NAMESPACE_OID, part.to_string().as_bytes()).simple().to_string()
    };
    Ok(parts.into_iter().map(|(name, part)| (name.to_owned(), digest(part))).collect())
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

/// An engine that wraps another, and writes each reply to a file for [`Replay`].
///
/// The file holds the outputs and the usage. It holds only digests of the requests, and none of the engine's settings
/// or keys.
#[derive(Debug)]
pub struct Recorder<E> {
    engine: E,
    file: Mutex<File>,
}

impl<E: Engine> Recorder<E> {
    /// Starts a new recording, in place of any file at `path`.
    pub fn create(path: impl AsRef<Path>, engine: E) -> Result<Self> {
        let failed = |error: std::io::Error| Error::File {
            action: "write the recording",
            path: path.as_ref().to_owned(),
            source: error.into(),
        };
        Ok(Self { engine, file: Mutex::new(File::create(&path).map_err(failed)?) })
    }
}

impl<E: Engine> Engine for Recorder<E> {
    async fn run(&self, mut request: EngineRequest) -> Result<EngineReply, BoxError> {
        let agent = request.contract().agent().to_owned();
        let digests = digests(&request)?;
        let (sender, calls) = std::sync::mpsc::channel();
        request.on_model_call = Some(Arc::new(move |model, estimate, charge, details| {
            _ = sender.send(RecordedCall { model: model.to_owned(), estimate, charge, details });
        }));
        let reply = self.engine.run(request).await?;
        let outputs = reply
            .values
            .iter()
            .map(|value| Ok((value.info.name.to_owned(), value.info.methods.write_json(&*value.payload)?)));
        let outputs = outputs.collect::<serde_json::Result<_>>()?;
        let recorded = RecordedReply {
            version: FORMAT_VERSION,
            agent,
            request: digests,
            calls: calls.try_iter().collect(),
            outputs,
        };
        let line = serde_json::to_string(&recorded)? + "\n";
        self.file.lock().write_all(line.as_bytes())?;
        Ok(reply)
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        self.engine.prepare(contracts).await
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.engine.models(contract)
    }

    async fn preview(&self, request: EngineRequest) -> Result<String, BoxError> {
        self.engine.preview(request).await
    }
}

/// An engine that answers from a [`Recorder`]'s file, with the recorded usage. It calls no model and no tool.
///
/// A request that was not recorded fails, and the error says which part of it has changed. One that was recorded
/// several times gets those replies in order, and then the last one again.
#[derive(Debug)]
pub struct Replay {
    path: PathBuf,
    /// The replies that are left, by agent and request.
    replies: Mutex<BTreeMap<(String, Digests), VecDeque<RecordedReply>>>,
}

impl Replay {
    /// Reads a recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let unreadable = |source: BoxError| Error::File { action: "read the recording", path: path.clone(), source };
        let text = std::fs::read_to_string(&path).map_err(|error| unreadable(error.into()))?;
        let mut replies = BTreeMap::<_, VecDeque<_>>::new();
        let without_bom = text.trim_start_matches('\u{feff}');
        for recorded in serde_json::Deserializer::from_str(without_bom).into_iter::<RecordedReply>() {
            let recorded = recorded.map_err(|error| unreadable(error.into()))?;
            if recorded.version > FORMAT_VERSION {
                let reason = format!("it has the format {}, which needs a newer Flock", recorded.version);
                return Err(unreadable(reason.into()));
            }
            replies.entry((recorded.agent.clone(), recorded.request.clone())).or_default().push_back(recorded);
        }
        Ok(Self { path, replies: Mutex::new(replies) })
    }

    /// The error names the parts in which the request differs from the agent's closest recorded one.
    fn next_reply(&self, key: &(String, Digests)) -> Result<RecordedReply, String> {
        let mut replies = self.replies.lock();
        if let Some(queue) = replies.get_mut(key) {
            // The last reply stays, to be repeated.
            let next = if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() };
            if let Some(reply) = next {
                return Ok(reply);
            }
        }
        let (agent, wanted) = key;
        let path = self.path.display();
        let changed_parts = |(_, recorded): &(String, Digests)| {
            let changed = wanted.iter().filter(|(part, digest)| recorded.get(*part) != Some(digest));
            changed.map(|(part, _)| part.as_str()).collect::<Vec<_>>()
        };
        let requests_of_agent = replies.keys().filter(|(recorded_agent, _)| recorded_agent == agent);
        Err(match requests_of_agent.map(changed_parts).min_by_key(Vec::len) {
            Some(parts) => format!("this request differs from {path} in its {}; record it again", parts.join(" and ")),
            None => format!("{path} has no request of `{agent}`; record it again"),
        })
    }
}

impl Engine for Replay {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let key = (request.contract().agent().to_owned(), digests(&request)?);
        let recorded = self.next_reply(&key)?;
        for RecordedCall { model, estimate: (input, output), charge, details } in recorded.calls {
            let mut call = request.reserve_call(&model, input, output).await?;
            call.charge(charge);
            call.itemize(details);
        }
        let mut reply = EngineReply::new();
        for (name, json) in &recorded.outputs {
            let output = request.contract().outputs().iter().find(|output| output.type_name() == name);
            let output = output.ok_or_else(|| format!("the recording has a {name}, which is not wanted"))?;
            reply = reply.with_json(output, json)?;
        }
        Ok(reply)
    }
}
