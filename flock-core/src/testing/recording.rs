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

use crate::{BoxError, Charge, Contract, Engine, EngineReply, EngineRequest, Error, Result};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Line {
    version: u32,
    agent: String,
    request: Digests,
    calls: Vec<Call>,
    /// Each with the name of its type.
    outputs: Vec<(String, Value)>,
}

/// Of each part of a request, so that the file holds no input and can still tell which part has changed.
type Digests = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Call {
    model: String,
    estimate: (u64, u64),
    charge: Charge,
}

/// The context is left out: it may depend on which runs happened to end first.
fn digests(request: &EngineRequest) -> Result<Digests> {
    let (contract, behavior) = (request.contract(), &request.ctx().run.agent.behavior);
    let inputs = request.artifacts().iter().map(|it| Ok(json!([it.type_name(), it.schema(), it.to_json()?])));
    let outputs = contract.outputs().iter().map(|it| {
        if it.is_for_each() {
            json!([it.type_name(), it.schema(), "each", it.count().start()])
        } else {
            json!([it.type_name(), it.schema(), it.count().start(), it.count().end().min(&(u32::MAX as usize))])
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
        // A `HashMap` has another order in every process.
        part.sort_all_objects();
        Uuid::new_v5(&Uuid::NAMESPACE_OID, part.to_string().as_bytes()).simple().to_string()
    };
    Ok(parts.into_iter().map(|(name, part)| (name.to_owned(), digest(part))).collect())
}

/// An engine that asks another, and writes each of its replies to a file for [`Replay`].
///
/// The file holds the outputs and the usage. Of the requests it holds only digests, and of the engine's settings and
/// keys nothing.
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
        let (agent, digests) = (request.contract().agent().to_owned(), digests(&request)?);
        let (tap, calls) = std::sync::mpsc::channel();
        request.tap = Some(Arc::new(move |model, estimate, charge| {
            _ = tap.send(Call { model: model.to_owned(), estimate, charge });
        }));
        let reply = self.engine.run(request).await?;
        let outputs =
            reply.values.iter().map(|it| Ok((it.info.name.to_owned(), it.info.methods.write_json(&*it.payload)?)));
        let outputs = outputs.collect::<serde_json::Result<_>>()?;
        let line = Line { version: VERSION, agent, request: digests, calls: calls.try_iter().collect(), outputs };
        let line = serde_json::to_string(&line)? + "\n";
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
/// several times gets those replies in turn, and then the last one again.
#[derive(Debug)]
pub struct Replay {
    path: PathBuf,
    lines: Mutex<BTreeMap<(String, Digests), VecDeque<Line>>>,
}

impl Replay {
    /// Reads a recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let unreadable = |source: BoxError| Error::File { action: "read the recording", path: path.clone(), source };
        let text = std::fs::read_to_string(&path).map_err(|error| unreadable(error.into()))?;
        let mut lines = BTreeMap::<_, VecDeque<_>>::new();
        for line in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter::<Line>() {
            let line = line.map_err(|error| unreadable(error.into()))?;
            if line.version > VERSION {
                return Err(unreadable(
                    format!("it has the format {}, which needs a newer Flock", line.version).into(),
                ));
            }
            lines.entry((line.agent.clone(), line.request.clone())).or_default().push_back(line);
        }
        Ok(Self { path, lines: Mutex::new(lines) })
    }

    fn take(&self, key: &(String, Digests)) -> Result<Line, String> {
        let mut lines = self.lines.lock();
        if let Some(line) =
            lines.get_mut(key).and_then(|it| if it.len() > 1 { it.pop_front() } else { it.front().cloned() })
        {
            return Ok(line);
        }
        let ((agent, wanted), path) = (key, self.path.display());
        let changed = |(_, recorded): &(String, Digests)| {
            let differs = wanted.iter().filter(|(part, digest)| recorded.get(*part) != Some(digest));
            differs.map(|(part, _)| part.as_str()).collect::<Vec<_>>()
        };
        Err(match lines.keys().filter(|(recorded, _)| recorded == agent).map(changed).min_by_key(Vec::len) {
            Some(parts) => format!("this request differs from {path} in its {}; record it again", parts.join(" and ")),
            None => format!("{path} has no request of `{agent}`; record it again"),
        })
    }
}

impl Engine for Replay {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let line = self.take(&(request.contract().agent().to_owned(), digests(&request)?))?;
        for Call { model, estimate: (input, output), charge } in line.calls {
            request.reserve_call(&model, input, output).await?.charge(charge);
        }
        line.outputs.iter().try_fold(EngineReply::new(), |reply, (name, json)| {
            let output = request.contract().outputs().iter().find(|output| output.type_name() == name);
            Ok(reply
                .with_json(output.ok_or_else(|| format!("the recording has a {name}, which is not wanted"))?, json)?)
        })
    }
}
