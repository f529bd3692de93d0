//! Answers from a recording.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;

use super::library::{Library, Line, Miss, Reader};
use super::reads::Source;
use super::recorder::RecordingFile;
use super::transcript::Transcriber;
use super::{RecordedReply, Unrepeatable, Work, digest, tools};
use crate::{BoxError, Contract, Engine, EngineReply, EngineRequest, Result, permanent};

/// An engine that answers from a [`Recorder`](super::Recorder)'s file, with the recorded usage. It calls no model, and
/// no tool unless it is told to [`call_tools`](Self::call_tools). The run still gets the state that the tools set, the
/// visibility of what they read, and the record of their calls.
///
/// A request that was not recorded fails, and the error says which part of it has changed. One that was recorded
/// several times gets those replies in order, and then the last one again.
#[doc(alias("mock", "vcr", "cassette"))]
#[derive(Debug)]
pub struct Replay {
    library: Library,
    calls_tools: bool,
    live: Option<LiveEngine>,
}

/// The engine of [`Replay::or_record`].
struct LiveEngine {
    engine: Box<dyn crate::agent::engine::DynEngine>,
    /// What `build()` would have prepared the engine for.
    contracts: Mutex<Vec<Contract>>,
    /// Set once the engine is prepared.
    file: OnceCell<RecordingFile>,
}

/// The lines that an attempt follows with real tool calls, by their digests. It is kept in the run's journal, so that a
/// run which has waited makes the same choices when it executes again.
#[derive(Serialize, Deserialize)]
struct Followed {
    attempt: u32,
    lines: Vec<String>,
}

impl Replay {
    /// Reads a recording.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file cannot be read, or is no recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { library: Library::open(path.as_ref())?, calls_tools: false, live: None })
    }

    /// Makes the recorded tool calls for real, with their effects, and waits for the approvals that they need.
    ///
    /// If a request was recorded several times, as once with an approval and once with a denial, the replay follows
    /// a recording whose results are those of its own calls. It fails if there is none.
    #[must_use]
    pub fn call_tools(self) -> Self {
        Self { calls_tools: true, ..self }
    }

    /// Gives each request that the recording lacks to `engine`, and appends the reply to the file.
    ///
    /// The engine is prepared when it is first needed, so a complete recording needs neither its key nor its model.
    #[must_use]
    pub fn or_record(self, engine: impl Engine) -> Self {
        let live = LiveEngine { engine: Box::new(engine), contracts: Mutex::default(), file: OnceCell::new() };
        Self { live: Some(live), ..self }
    }

    async fn replay(&self, request: &EngineRequest) -> Result<EngineReply, Miss> {
        let calls_tools = self.calls_tools && request.contract().has_tools();
        let mut reader = Reader::new(request.ctx(), calls_tools);
        let line = if calls_tools {
            self.follow(request, &mut reader).await?
        } else {
            let line = self.choose(request, &mut reader).await?.swap_remove(0);
            self.check_repeatable(&line.recorded.work, false)?;
            tools::restore_calls(request, &line.recorded.work).await?;
            line
        };
        let RecordedReply { work, outputs, .. } = &line.recorded;
        let state = work.state.iter().filter(|(_, state)| !(state.by_tool && calls_tools));
        request.ctx().set_again(&state.map(|(key, state)| (key.clone(), state.value.clone())).collect());
        let mut reply = EngineReply::new();
        for (name, json) in outputs {
            let output = request.contract().outputs().iter().find(|output| output.type_name() == name);
            let output = output.ok_or_else(|| format!("the recording has a {name}, which is not wanted"))?;
            reply = reply.with_json(output, json)?;
        }
        Ok(reply)
    }

    /// The lines that fit the request, beginning with the one whose turn it is.
    async fn choose(&self, request: &EngineRequest, reader: &mut Reader<'_>) -> Result<Vec<Arc<Line>>, Miss> {
        let ctx = request.ctx();
        let mut lines = self.library.fitting(request, reader).await?;
        let wants_another = ctx.attempt() > 1 || ctx.acting().behavior.best_of.is_some();
        let next = match lines.iter().position(|line| line.take()) {
            Some(unused) => unused,
            None if wants_another && self.live.is_some() => return Err(Miss::NotRecorded("it is used up".to_owned())),
            None => lines.len() - 1,
        };
        lines.rotate_left(next);
        reader.narrow_visibility(&lines[0].recorded);
        Ok(lines)
    }

    /// Makes the recorded tool calls, and gives the line that has had the same results.
    async fn follow(&self, request: &EngineRequest, reader: &mut Reader<'_>) -> Result<Arc<Line>, Miss> {
        const NOTE: &str = "replay";
        let ctx = request.ctx();
        let digest_of = |line: &Arc<Line>| digest::of_json(json!(line.recorded));
        let lines = match ctx.note::<Followed>(NOTE).filter(|followed| followed.attempt == ctx.attempt()) {
            Some(followed) => {
                let (_, lines) = self.library.lines_of(request)?;
                let by_digest: foldhash::HashMap<_, _> = lines.into_iter().map(|it| (digest_of(&it), it)).collect();
                followed.lines.iter().filter_map(|digest| by_digest.get(digest).cloned()).collect()
            }
            None => self.choose(request, reader).await?,
        };
        ctx.keep_note(NOTE, &Followed { attempt: ctx.attempt(), lines: lines.iter().map(digest_of).collect() });
        let mut context = None;
        for Line { recorded, .. } in lines.iter().map(|line| &**line) {
            self.check_repeatable(&recorded.work, true)?;
            if last_context(&recorded.work).is_some() {
                context = Some(reader.read(&Source::Context).await?.digest.clone());
            }
        }
        let has_this_context = |work: &Work| last_context(work).is_none_or(|last| Some(last) == context.as_ref());
        tools::make_calls(request, lines, &self.library.path, has_this_context).await
    }

    fn check_repeatable(&self, work: &Work, calls_tools: bool) -> Result<(), BoxError> {
        const FIX: &str = "which only real calls repeat; replay it with `call_tools()`";
        let reason = match work.unrepeatable.iter().find(|it| !(it.by_tool && calls_tools)) {
            Some(Unrepeatable { action, by_tool: true }) => format!("a tool has {action}, {FIX}"),
            Some(Unrepeatable { action, .. }) => format!("the engine has {action}, which no replay repeats"),
            None if work.later_context.is_some() && !calls_tools => format!("the context changed during a wait, {FIX}"),
            None => return Ok(()),
        };
        Err(permanent(format!("for this request in {}, {reason}", self.library.path.display())))
    }

    async fn record(&self, live: &LiveEngine, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let prepare = || async {
            let file = RecordingFile::append(&self.library.path)?;
            let contracts = live.contracts.lock().clone();
            live.engine.prepare(&contracts).await?;
            Ok::<_, BoxError>(file)
        };
        let (reply, recorded) = live.file.get_or_try_init(prepare).await?.record(&*live.engine, request).await?;
        if let Some(recorded) = recorded {
            self.library.add(recorded, true);
        }
        Ok(reply)
    }
}

/// The digest of the context that the final answer was given in, if the engine read any.
fn last_context(work: &Work) -> Option<&String> {
    let first = work.reads.iter().find(|read| read.source == Source::Context);
    work.later_context.as_ref().or(first.map(|read| &read.found))
}

impl Engine for Replay {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        if let Some(live) = self.live.as_ref().filter(|_| Transcriber::has_begun(&request)) {
            return self.record(live, request).await;
        }
        match (self.replay(&request).await, &self.live) {
            (Ok(reply), _) => Ok(reply),
            (Err(Miss::Failed(error)), _) => Err(error),
            (Err(Miss::NotRecorded(reason)), None) => Err(format!("{reason}; record it again").into()),
            (Err(Miss::NotRecorded(_)), Some(live)) => {
                // The engine then finds the tool calls that the replay has made in the journal, and does not repeat
                // them.
                request.ctx().free_keys_of_request();
                self.record(live, request).await
            }
        }
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        if let Some(live) = &self.live {
            live.contracts.lock().extend_from_slice(contracts);
        }
        Ok(())
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.live.as_ref().map(|live| live.engine.models(contract)).unwrap_or_default()
    }

    fn describe(&self) -> String {
        self.live.as_ref().map_or_else(|| std::any::type_name::<Self>().to_owned(), |live| live.engine.describe())
    }

    async fn preview(&self, request: EngineRequest) -> Result<String, BoxError> {
        let live = self.live.as_ref().ok_or("a replay has no prompt to show")?;
        live.engine.preview(request).await
    }
}

impl fmt::Debug for LiveEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveEngine").finish_non_exhaustive()
    }
}
