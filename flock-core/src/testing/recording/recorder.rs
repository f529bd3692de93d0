//! Writes a recording.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use parking_lot::Mutex;

use super::transcript::Transcriber;
use super::{FORMAT, RecordedReply, digest};
use crate::{BoxError, Contract, Engine, EngineReply, EngineRequest, Error, Result};

/// An engine that wraps another, and writes each reply to a file for [`Replay`](super::Replay).
///
/// The file holds the outputs, the usage, the arguments of tool calls and the state that they set. It holds only
/// digests of the requests, their context and the tools' results, and none of the engine's settings or keys.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
/// use flock::testing::{Recorder, Replay};
///
/// #[flock_type]
/// struct Topic(String);
///
/// #[flock_type]
/// struct Poem(String);
///
/// /// Writes a short poem on the topic.
/// #[agent(consumes(Topic), publishes(Poem))]
/// struct Poet;
///
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let path = std::env::temp_dir().join(format!("flock-poet-{}.jsonl", std::process::id()));
/// # let llm = flock::testing::Scripted::new().reply(Poet, Poem("Bees hum.".into()));
/// let live = Flock::builder().agent(Poet).engine(Recorder::create(&path, llm)?).build().await?;
/// let written: Poem = live.call(Topic("bees".into())).await?;
///
/// let offline = Flock::builder().agent(Poet).engine(Replay::open(&path)?).build().await?;
/// let replayed: Poem = offline.call(Topic("bees".into())).await?;
/// assert_eq!(replayed.0, written.0);
/// # std::fs::remove_file(path)?;
/// # Ok(()) }
/// ```
#[doc(alias("vcr", "cassette"))]
#[derive(Debug)]
pub struct Recorder<E> {
    engine: E,
    file: RecordingFile,
}

impl<E: Engine> Recorder<E> {
    /// Starts a new recording, in place of any file at `path`.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be created.
    pub fn create(path: impl AsRef<Path>, engine: E) -> Result<Self> {
        let path = path.as_ref();
        let file = File::create(path).map_err(|error| unwritable(path, error))?;
        Ok(Self { engine, file: RecordingFile(Mutex::new(file)) })
    }

    /// Adds to the recording at `path`, or starts one. Use it for a run that waits across a restart.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read and written.
    pub fn append(path: impl AsRef<Path>, engine: E) -> Result<Self> {
        Ok(Self { engine, file: RecordingFile::append(path.as_ref())? })
    }
}

impl<E: Engine> Engine for Recorder<E> {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let (reply, _) = self.file.record(&self.engine, request).await?;
        Ok(reply)
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        self.engine.prepare(contracts).await
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.engine.models(contract)
    }

    fn describe(&self) -> String {
        self.engine.describe()
    }

    async fn preview(&self, request: EngineRequest) -> Result<String, BoxError> {
        self.engine.preview(request).await
    }
}

#[derive(Debug)]
pub(super) struct RecordingFile(Mutex<File>);

impl RecordingFile {
    pub(super) fn append(path: &Path) -> Result<Self> {
        let open = || {
            let mut file = File::options().append(true).create(true).open(path)?;
            // An editor may have taken the last line break away.
            if std::fs::read(path)?.last().is_some_and(|last| *last != b'\n') {
                file.write_all(b"\n")?;
            }
            Ok(Self(Mutex::new(file)))
        };
        open().map_err(|error| unwritable(path, error))
    }

    /// Runs `engine`, and gives its reply with the line that was written for it, if any.
    pub(super) async fn record(
        &self,
        engine: &dyn crate::agent::engine::DynEngine,
        mut request: EngineRequest,
    ) -> Result<(EngineReply, Option<RecordedReply>), BoxError> {
        let agent = request.contract().agent().to_owned();
        let digests = digest::of_request(&request)?;
        let transcriber = Transcriber::follow(&mut request);
        let ctx = request.ctx().clone();
        let reply = ctx.observing_handles(engine.run(request)).await.inspect_err(|_| transcriber.note_failure())?;
        let outputs = reply
            .values
            .iter()
            .map(|value| Ok((value.info.name.to_owned(), value.info.methods.write_json(&*value.payload)?)));
        let outputs = outputs.collect::<serde_json::Result<_>>()?;
        let Some(work) = transcriber.finish() else { return Ok((reply, None)) };
        let recorded = RecordedReply {
            version: FORMAT,
            agent,
            request: digests,
            tenant: digest::of_tenant(&ctx),
            cascade: digest::of_cascade(&ctx),
            work,
            outputs,
        };
        let line = serde_json::to_string(&recorded)? + "\n";
        self.0.lock().write_all(line.as_bytes())?;
        Ok((reply, Some(recorded)))
    }
}

fn unwritable(path: &Path, error: std::io::Error) -> Error {
    Error::File { action: "write the recording", path: path.to_owned(), source: error.into() }
}
