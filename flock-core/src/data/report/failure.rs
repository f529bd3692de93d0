//! A run that failed after any retries, as the report and the blackboard show it.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::causes::with_causes;
use crate::base::permanent::{is_permanent, show_mark, without_mark};
use crate::data::artifact::Origin;
use crate::data::lineage::Lineage;
use crate::data::types::TypeInfo;
use crate::{ArtifactId, BoxError, CorrelationId, FlockType, RunId};

/// Longer messages are cut, since an agent's error may hold anything.
pub(super) const MAX_MESSAGE_BYTES: usize = 8192;

/// Why a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The agent or its engine returned an error.
    Error,
    /// The agent or its engine panicked.
    Panic,
    /// The run took longer than its `timeout`.
    Timeout,
    /// An output broke a field rule, or was not of the declared type or number.
    InvalidOutput,
    /// A `where` or a join key of the gate panicked, or the embedder of its `semantic_match` failed.
    Predicate,
    /// The agent went round a cycle more often than `max_agent_iterations` allows.
    Breaker,
    /// A [`Budget`](crate::Budget) is used up.
    Budget,
    /// An [`AgentComponent`](crate::AgentComponent) refused the run.
    Refused,
    /// The process died again and again while the run executed, so it was not started once more.
    Crash,
}

/// Why one attempt of a run failed. A [`Failure`] holds the fault of the last attempt.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) kind: FailureKind,
    pub(crate) message: String,
    /// Whether the error was [`permanent`](crate::permanent).
    pub(crate) is_permanent: bool,
    error: Option<BoxError>,
}

impl Fault {
    pub(crate) fn new(kind: FailureKind, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { kind, message, is_permanent: false, error: None }
    }

    pub(crate) fn of_error(kind: FailureKind, error: BoxError) -> Self {
        let described = Self::new(kind, with_causes(&*error));
        Self { is_permanent: is_permanent(&*error), error: Some(without_mark(error)), ..described }
    }

    /// The same fault in other words.
    pub(crate) fn with_message(self, message: String) -> Self {
        Self { message: Self::new(self.kind, message).message, ..self }
    }
}

/// A run that failed, after any retries.
#[derive(Clone)]
pub struct Failure(Arc<FailureInner>);

struct FailureInner {
    origin: Arc<Origin>,
    lineage: Arc<Lineage>,
    attempts: u32,
    fault: Fault,
}

impl Failure {
    pub(crate) fn new(origin: Arc<Origin>, lineage: Arc<Lineage>, attempts: u32, fault: Fault) -> Self {
        Self(Arc::new(FailureInner { origin, lineage, attempts, fault }))
    }

    pub(crate) fn is_permanent(&self) -> bool {
        self.0.fault.is_permanent
    }

    /// The agent that failed.
    pub fn agent(&self) -> &str {
        &self.0.origin.agent
    }

    /// The cascade of the run's first input.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.0.lineage.cascade
    }

    /// The run that failed.
    pub fn run_id(&self) -> RunId {
        self.0.origin.run_id()
    }

    /// The run's inputs.
    pub fn inputs(&self) -> &[ArtifactId] {
        &self.0.origin.inputs
    }

    /// How often the run was tried.
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }

    /// What ended the last attempt.
    pub fn kind(&self) -> FailureKind {
        self.0.fault.kind
    }

    /// The error and its causes as text, up to 8 KB.
    pub fn message(&self) -> &str {
        &self.0.fault.message
    }

    /// The error that the agent or its engine returned, to downcast.
    pub fn error(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.fault.error.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed", self.agent())?;
        if self.attempts() > 1 {
            write!(f, " after {} attempts", self.attempts())?;
        }
        write!(f, ": {}", self.message())
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (cascade {})", self.correlation_id())
    }
}

impl std::error::Error for Failure {
    /// The same as [`error`](Self::error).
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if self.0.fault.is_permanent {
            show_mark();
        }
        Some(self.error()?)
    }
}

/// A run that failed. Any agent may consume it, if it may see all that the run has read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkflowError {
    /// The agent that failed.
    pub failed_agent: String,
    /// What ended the last attempt.
    pub error_type: FailureKind,
    /// The error and its causes.
    pub error_message: String,
    /// How often the run was tried.
    pub attempts: u32,
}

impl FlockType for WorkflowError {
    const NAME: &'static str = "WorkflowError";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::WorkflowError");
}

impl From<&Failure> for WorkflowError {
    fn from(failure: &Failure) -> Self {
        Self {
            failed_agent: failure.agent().to_owned(),
            error_type: failure.kind(),
            error_message: failure.message().to_owned(),
            attempts: failure.attempts(),
        }
    }
}
