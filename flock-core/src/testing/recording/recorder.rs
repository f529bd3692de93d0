//! Writes a recording.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{FORMAT_WITH_TOOLS, RecordedCall, RecordedReply, RecordedToolCall, digest_of_result, digests};
use crate::{BoxError, Contract, Ctx, Engine, EngineReply, EngineRequest, Error, Result};

/// An engine that wraps another, and writes each reply to a file for [`Replay`](super::Replay).
///
/// The file holds the outputs, the usage and the arguments of tool calls. It holds only digests of the requests and of
/// the tools' results, and none of the engine's settings or keys.
#[derive(Debug)]
pub struct Recorder<E> {
    engine: E,
    file: Mutex<File>,
}

impl<E: Engine> Recorder<E> {
    /// Starts a new recording, in place of any file at `path`.
    pub fn create(path: impl AsRef<Path>, engine: E) -> Result<Self> {
        Self::open(path.as_ref(), File::options().write(true).truncate(true), engine)
    }

    /// Adds to the recording at `path`, or starts one. Use it for a run that waits across a restart.
    pub fn append(path: impl AsRef<Path>, engine: E) -> Result<Self> {
        Self::open(path.as_ref(), File::options().append(true), engine)
    }

    fn open(path: &Path, options: &mut OpenOptions, engine: E) -> Result<Self> {
        let failed = |error: std::io::Error| Error::File {
            action: "write the recording",
            path: path.to_owned(),
            source: error.into(),
        };
        Ok(Self { engine, file: Mutex::new(options.create(true).open(path).map_err(failed)?) })
    }
}

impl<E: Engine> Engine for Recorder<E> {
    async fn run(&self, mut request: EngineRequest) -> Result<EngineReply, BoxError> {
        let agent = request.contract().agent().to_owned();
        let version = if request.contract().has_tools() { FORMAT_WITH_TOOLS } else { 1 };
        let digests = digests(&request)?;
        let transcript = SharedTranscript::follow(&mut request);
        let reply = self.engine.run(request).await.inspect_err(|_| transcript.edit(Transcript::drop_last_answer))?;
        let outputs = reply
            .values
            .iter()
            .map(|value| Ok((value.info.name.to_owned(), value.info.methods.write_json(&*value.payload)?)));
        let outputs = outputs.collect::<serde_json::Result<_>>()?;
        transcript.edit(|Transcript { calls, tool_calls, is_written }| {
            // After a wait, the engine has read this same reply from the journal.
            if std::mem::replace(is_written, true) && !calls.is_empty() {
                return Ok(reply);
            }
            let tool_calls = tool_calls.iter().map(|(_, call)| call.clone()).collect();
            let recorded =
                RecordedReply { version, agent, request: digests, calls: calls.clone(), tool_calls, outputs };
            let line = serde_json::to_string(&recorded)? + "\n";
            self.file.lock().write_all(line.as_bytes())?;
            Ok(reply)
        })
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

/// What has happened in one request. It is kept in the run's journal, since a run that has waited executes again and
/// does not repeat its model calls.
#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    calls: Vec<RecordedCall>,
    /// Each with its id.
    tool_calls: Vec<(String, RecordedToolCall)>,
    /// Whether the file has a reply that these calls gave.
    is_written: bool,
}

impl Transcript {
    /// A retry asks anew for what has followed the last tool call.
    fn drop_last_answer(&mut self) {
        self.calls.truncate(self.tool_calls.last().map_or(0, |(_, call)| call.after_calls));
        self.is_written = false;
    }
}

#[derive(Clone)]
struct SharedTranscript {
    transcript: Arc<Mutex<Transcript>>,
    ctx: Ctx,
}

impl SharedTranscript {
    const NOTE: &str = "recording";

    /// Goes on with the transcript of the request, and has it follow the request's calls.
    fn follow(request: &mut EngineRequest) -> Self {
        let ctx = request.ctx().clone();
        let shared = Self { transcript: Arc::new(Mutex::new(ctx.note(Self::NOTE).unwrap_or_default())), ctx };
        let (for_models, for_tools) = (shared.clone(), shared.clone());
        request.on_model_call = Some(Arc::new(move |model, estimate, charge, details| {
            for_models.edit(|transcript| {
                if transcript.is_written {
                    transcript.drop_last_answer();
                }
                transcript.calls.push(RecordedCall { model: model.to_owned(), estimate, charge, details });
            });
        }));
        request.on_tool_call = Some(Arc::new(move |id, tool, arguments, result| {
            for_tools.edit(|Transcript { calls, tool_calls, .. }| {
                if tool_calls.iter().all(|(known, _)| *known != id) {
                    let (tool, result) = (tool.to_owned(), digest_of_result(result));
                    tool_calls.push((id, RecordedToolCall { after_calls: calls.len(), tool, arguments, result }));
                }
            });
        }));
        shared
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Transcript) -> T) -> T {
        let mut transcript = self.transcript.lock();
        let outcome = edit(&mut transcript);
        self.ctx.keep_note(Self::NOTE, &*transcript);
        outcome
    }
}
