//! Runs, and inputs that wait for one or are withheld from it.

use std::collections::BTreeMap;

use flock_core::store::RunRecord;
use flock_core::unstable::{Access, ListedRun, RunState};
use flock_core::{FailureKind, Result, ToolCallRecord, ToolOutcome};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::artifact::KnownIds;
use super::call::Call;
use crate::python::time::Moment;

/// How many ids of one waiting group are listed.
const MAX_WAITING_IDS: usize = 100;
/// How much of a message a preview has.
const MAX_PREVIEW_CHARS: usize = 300;

/// A run under way, or one end of a run. A run that was retried has several, under one id.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Run {
    id: String,
    agent: String,
    correlation_id: String,
    /// Where the run stands now. That of a failure changes with a retry or a cancellation.
    state: RunState,
    /// Whether this is a failure that counts for no state, since a later try at the run does in its place.
    superseded: bool,
    inputs: Vec<String>,
    /// Those that the caller may see.
    outputs: Vec<String>,
    /// Null if it is under way or was stopped, and its start is not known.
    started_at: Option<Moment>,
    /// Null while it is under way.
    finished_at: Option<Moment>,
    attempts: u32,
    /// Null unless it failed.
    failure: Option<Failure>,
    /// Null unless its agent failed, and a fallback took over.
    fallback: Option<Fallback>,
    usage: Usage,
    /// In the order in which they began.
    tool_calls: Vec<ToolCall>,
    /// What its model thought. Only the operator gets it.
    reasoning: Option<String>,
    /// In a rerun, the run whose outputs it has taken over without executing.
    #[serde(skip_serializing_if = "Option::is_none")]
    reused_from: Option<String>,
    /// Only in an inner workflow. A failure is then for the caller to handle or pass on.
    #[serde(skip_serializing_if = "Option::is_none")]
    inner: Option<Call>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Failure {
    run_id: String,
    agent: String,
    kind: FailureKind,
    message: String,
}

/// One call of a tool.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ToolCall {
    id: String,
    tool: String,
    /// Null in a preview.
    arguments: Value,
    /// `started`, `succeeded`, `failed`, `denied` or `expired`.
    #[schemars(with = "String")]
    outcome: ToolOutcome,
    /// The artifact with which a person was asked for approval.
    question_id: Option<String>,
    /// Who granted or denied it.
    answered_by: Option<String>,
}

/// Why a fallback took over a run.
#[derive(Serialize, JsonSchema)]
struct Fallback {
    /// The agent that took over.
    agent: String,
    /// How often the first agent was tried.
    attempts: u32,
    kind: FailureKind,
    message: String,
}

/// The tokens and the cost are those of the counted calls, and null if there are none.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Usage {
    calls: u64,
    /// Those that were cut short, or whose provider gave no count.
    uncounted_calls: u64,
    input_tokens: Option<u64>,
    /// The input tokens that came from a prompt cache.
    cached_tokens: u64,
    /// The input tokens that were written to a prompt cache.
    cache_write_tokens: u64,
    output_tokens: Option<u64>,
    /// The output tokens that were spent on reasoning.
    reasoning_tokens: u64,
    cost: Option<f64>,
}

/// Inputs of one cascade that wait at one gate, or whose run waits for a person.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Waiting {
    agent: String,
    correlation_id: String,
    /// What they wait for, as a sentence.
    text: String,
    /// Whether a run waits for the answer to a question in the inbox.
    for_person: bool,
    /// How many of each type the gate has.
    holds: BTreeMap<String, usize>,
    /// How many of each type would fill it.
    lacks: BTreeMap<String, usize>,
    /// The ids of the oldest 100.
    artifacts: Vec<String>,
}

/// An artifact that has consumers, none of which may see it.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Withheld {
    artifact_id: String,
    r#type: String,
    consumers: Vec<String>,
    /// As a sentence, with its visibility.
    text: String,
}

impl Run {
    pub(crate) async fn all(runs: &[ListedRun], caller: &Access) -> Result<Vec<Self>> {
        let outputs =
            KnownIds::among(runs.iter().flat_map(|run| run.record.outputs()).cloned().collect(), caller).await?;
        Ok(runs.iter().map(|run| Self::of_listed(run, &outputs, caller)).collect())
    }

    /// A run that has just ended.
    pub(crate) fn new(run: &RunRecord, outputs: &KnownIds, caller: &Access) -> Self {
        Self::of_listed(&ListedRun::just_ended(run.clone()), outputs, caller)
    }

    fn of_listed(listed: &ListedRun, outputs: &KnownIds, caller: &Access) -> Self {
        let run = &listed.record;
        Self {
            id: run.id().to_string(),
            agent: run.agent().to_owned(),
            correlation_id: caller.cascade_name(run.correlation_id()),
            state: listed.state,
            superseded: listed.is_superseded,
            inputs: run.inputs().iter().map(ToString::to_string).collect(),
            outputs: outputs.of(run.outputs()),
            started_at: listed.started_at().map(Moment),
            finished_at: listed.finished_at().map(Moment),
            attempts: run.attempts(),
            reused_from: run.reused_from().map(ToString::to_string),
            inner: caller.call_of_run(run).map(|site| Call::new(site, caller)),
            failure: run.failure().map(Into::into),
            fallback: run.fallback().map(Into::into),
            usage: run.usage().into(),
            tool_calls: run.tool_calls().iter().map(Into::into).collect(),
            // It may spell out an output that the caller may not see.
            reasoning: run.reasoning().filter(|_| caller.is_unrestricted()).map(str::to_owned),
        }
    }

    pub(crate) fn reduce_to_preview(&mut self) {
        self.reasoning = None;
        self.tool_calls.iter_mut().for_each(|call| call.arguments = Value::Null);
        let of_failure = self.failure.iter_mut().map(|failure| &mut failure.message);
        for message in of_failure.chain(self.fallback.iter_mut().map(|fallback| &mut fallback.message)) {
            if let Some((end, _)) = message.char_indices().nth(MAX_PREVIEW_CHARS) {
                message.replace_range(end.., "…");
            }
        }
    }
}

impl From<&flock_core::Failure> for Failure {
    fn from(failure: &flock_core::Failure) -> Self {
        let (run_id, agent) = (failure.run_id().to_string(), failure.agent().to_owned());
        Self { run_id, agent, kind: failure.kind(), message: failure.message().to_owned() }
    }
}

impl From<&ToolCallRecord> for ToolCall {
    fn from(call: &ToolCallRecord) -> Self {
        Self {
            id: call.id().to_owned(),
            tool: call.tool().to_owned(),
            arguments: call.arguments().clone(),
            outcome: call.outcome(),
            question_id: call.question().map(ToString::to_string),
            answered_by: call.answered_by().map(str::to_owned),
        }
    }
}

impl From<&flock_core::Fallback> for Fallback {
    fn from(fallback: &flock_core::Fallback) -> Self {
        let (agent, message) = (fallback.agent().to_owned(), fallback.message().to_owned());
        Self { agent, attempts: fallback.attempts(), kind: fallback.kind(), message }
    }
}

impl From<flock_core::Usage> for Usage {
    fn from(usage: flock_core::Usage) -> Self {
        Self {
            calls: usage.calls(),
            uncounted_calls: usage.uncounted_calls(),
            input_tokens: usage.input_tokens(),
            cached_tokens: usage.cached_tokens(),
            cache_write_tokens: usage.cache_write_tokens(),
            output_tokens: usage.output_tokens(),
            reasoning_tokens: usage.reasoning_tokens(),
            cost: usage.cost(),
        }
    }
}

impl Waiting {
    pub(crate) fn new(waiting: &flock_core::Waiting, caller: &Access) -> Self {
        let by_type = |counts: &[(&str, usize)]| counts.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
        Self {
            agent: waiting.agent().to_owned(),
            correlation_id: caller.cascade_name(waiting.correlation_id()),
            text: waiting.to_string(),
            for_person: waiting.is_for_person(),
            holds: by_type(waiting.holds()),
            lacks: by_type(waiting.lacks()),
            artifacts: waiting.artifacts().iter().take(MAX_WAITING_IDS).map(ToString::to_string).collect(),
        }
    }
}

impl From<&flock_core::Withheld> for Withheld {
    fn from(withheld: &flock_core::Withheld) -> Self {
        Self {
            artifact_id: withheld.artifact().to_string(),
            r#type: withheld.type_name().to_owned(),
            consumers: withheld.consumers().to_vec(),
            text: withheld.to_string(),
        }
    }
}
