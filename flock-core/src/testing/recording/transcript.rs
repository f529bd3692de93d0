//! Follows what an engine and its tools do for one request.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::reads::{RecordedRead, Source, digest_of_inputs, digest_of_round};
use super::{RecordedCall, RecordedState, RecordedToolCall, Unrepeatable, Work, digest};
use crate::agent::ctx::observer::{Action, Lookup, Observer};
use crate::{AnyArtifact, Ctx, EngineRequest, Result};

const NOTE: &str = "recording";

/// What has happened in one request. It is kept in the run's journal, since a run that has waited executes again and
/// does not repeat its model calls.
#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    attempt: u32,
    work: Work,
    /// That of each tool call in `work`.
    call_ids: Vec<String>,
    /// Whether the file has a reply that this work gave.
    is_written: bool,
}

impl Transcript {
    /// A retry asks anew for what has followed the last tool call.
    fn drop_last_answer(&mut self) {
        self.work.calls.truncate(self.work.tool_calls.last().map_or(0, |call| call.after_calls));
        self.is_written = false;
    }

    fn add_read(&mut self, read: RecordedRead) {
        let Work { reads, later_context, .. } = &mut self.work;
        match reads.iter().find(|earlier| earlier.source == read.source && earlier.by_tool == read.by_tool) {
            None => reads.push(read),
            Some(first) if read.source == Source::Context => {
                *later_context = Some(read.found).filter(|found| *found != first.found);
            }
            // A replay reads each source once, at its start.
            Some(first) if read.found != first.found => {
                self.add_unrepeatable("read something again and found it changed", read.by_tool);
            }
            Some(_) => {}
        }
    }

    fn add_unrepeatable(&mut self, action: &str, by_tool: bool) {
        let unrepeatable = Unrepeatable { action: action.to_owned(), by_tool };
        if !self.work.unrepeatable.contains(&unrepeatable) {
            self.work.unrepeatable.push(unrepeatable);
        }
    }
}

/// Writes the transcript of one request.
pub(super) struct Transcriber {
    transcript: Mutex<Transcript>,
    ctx: Ctx,
    /// Whether the request's inputs are those of its run.
    has_inputs_of_run: bool,
}

impl Transcriber {
    /// Whether an earlier execution or attempt has begun to record the request.
    pub(super) fn has_begun(request: &EngineRequest) -> bool {
        request.ctx().note::<Transcript>(NOTE).is_some()
    }

    /// Goes on with the transcript of the request, and has it follow what is done for the request.
    pub(super) fn follow(request: &mut EngineRequest) -> Arc<Self> {
        let ctx = request.ctx().clone();
        let mut transcript: Transcript = ctx.note(NOTE).unwrap_or_default();
        let is_retry = std::mem::replace(&mut transcript.attempt, ctx.attempt()) != ctx.attempt();
        if is_retry && transcript.call_ids.is_empty() {
            // Without a tool's result to go on from, the engine reads and sets everything anew.
            transcript.work = Work { calls: transcript.work.calls, ..Work::default() };
        }
        let has_inputs_of_run =
            request.artifacts().iter().map(AnyArtifact::id).eq(ctx.inputs().iter().map(|it| it.id()));
        let transcriber = Arc::new(Self { transcript: Mutex::new(transcript), ctx, has_inputs_of_run });
        request.observe(transcriber.clone());
        let for_models = transcriber.clone();
        request.on_model_call = Some(Arc::new(move |model, estimate, charge, details| {
            for_models.edit(|transcript| {
                if transcript.is_written {
                    transcript.drop_last_answer();
                }
                transcript.work.calls.push(RecordedCall { model: model.to_owned(), estimate, charge, details });
            });
        }));
        transcriber
    }

    pub(super) fn note_failure(&self) {
        self.edit(Transcript::drop_last_answer);
    }

    /// The work that has given the reply. `None` if the engine has read a reply that is written already from the
    /// journal, as after a wait.
    pub(super) fn finish(&self) -> Option<Work> {
        self.edit(|Transcript { work, is_written, .. }| {
            let is_repeated = std::mem::replace(is_written, true) && !work.calls.is_empty();
            (!is_repeated).then(|| work.clone())
        })
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Transcript) -> T) -> T {
        let mut transcript = self.transcript.lock();
        let outcome = edit(&mut transcript);
        self.ctx.keep_note(NOTE, &*transcript);
        outcome
    }
}

impl Observer for Transcriber {
    fn note(&self, action: Action<'_>, by_tool: bool) {
        self.edit(|transcript| match action {
            Action::ListedTools(tools) => {
                let has_servers = !tools.is_empty() && !self.ctx.acting().behavior.servers.is_empty();
                transcript.work.offered_tools = has_servers.then(|| digest::of_tools(tools));
            }
            Action::CalledTool { call, .. } if transcript.call_ids.contains(&call.id) => {}
            Action::CalledTool { tool, call, result, is_from_journal } => {
                if is_from_journal {
                    transcript.add_unrepeatable("been called before the recording began", by_tool);
                }
                if tool.takes_ctx
                    && !self.has_inputs_of_run
                    && let Ok(found) = digest_of_inputs(&self.ctx)
                {
                    transcript.add_read(RecordedRead { source: Source::RunInputs, found, by_tool });
                }
                transcript.call_ids.push(call.id.clone());
                transcript.work.tool_calls.push(RecordedToolCall {
                    after_calls: transcript.work.calls.len(),
                    tool: call.tool.clone(),
                    arguments: call.arguments.clone(),
                    result: digest::of_result(result),
                    outcome: Some(call.outcome),
                    answered_by: call.answered_by.clone(),
                });
            }
            // It holds what this request has set, which a replay does not have beforehand.
            Action::ReadState(key, _) if transcript.work.state.contains_key(key) => {}
            Action::ReadState(key, value) => {
                let source = Source::State(key.to_owned());
                transcript.add_read(RecordedRead { source, found: digest::of_state(value), by_tool });
            }
            Action::ReadRound(round) => {
                transcript.add_read(RecordedRead { source: Source::Round, found: digest_of_round(round), by_tool });
            }
            Action::SetState(key, value) => {
                transcript.work.state.insert(key.to_owned(), RecordedState { value: value.clone(), by_tool });
            }
            Action::Other(action) => transcript.add_unrepeatable(action, by_tool),
        });
    }

    fn note_artifacts<'a>(
        &'a self,
        lookup: Lookup<'a>,
        found: &'a [AnyArtifact],
        by_tool: bool,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(source) = Source::of(lookup, &self.ctx) else {
                self.note(Action::Other("queried by id, time, visibility or another cascade"), by_tool);
                return Ok(());
            };
            let found = digest::of_artifacts(&self.ctx, found).await?;
            self.edit(|transcript| transcript.add_read(RecordedRead { source, found, by_tool }));
            Ok(())
        })
    }
}
