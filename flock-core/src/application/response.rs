//! What a caller gets of its request.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio::sync::{mpsc, watch};

use crate::{AnyArtifact, CorrelationId, Usage};

/// The [`Stream`] of a request's outputs as they appear, and then its outcome. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping a response cancels its request"]
pub struct Response {
    pub(super) cascade: CorrelationId,
    pub(super) outputs: mpsc::UnboundedReceiver<AnyArtifact>,
    pub(super) stop: mpsc::Sender<Outcome>,
    pub(super) ended: watch::Receiver<Option<(Outcome, Usage)>>,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing was left to do, no run failed, and every required output came.
    Succeeded,
    /// The request failed. The cause is the first thing that went wrong.
    Failed(Cause),
    /// The caller cancelled the request, or the application shut down.
    Cancelled,
    /// The deadline passed before anything failed.
    TimedOut,
}

/// Why a request failed. It prints as a code and a fixed sentence, which are safe to show to any caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// A run failed. The other runs went on.
    AgentFailed,
    /// A budget was used up.
    BudgetExceeded,
    /// The circuit breaker stopped a cycle.
    IterationLimitExceeded,
    /// The request had more outputs than `max_outputs`.
    OutputLimitExceeded,
    /// The caller got no output of a required type.
    RequiredOutputMissing,
    /// The deadline passed while a run waited for a person.
    Unanswered,
    /// The flock or its store failed.
    Internal,
}

impl Response {
    /// The next output, without an import of `StreamExt`. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<AnyArtifact> {
        self.outputs.recv().await
    }

    /// Waits for the end, after which nothing of the request runs. Outputs that were not read yet still can be.
    pub async fn outcome(&mut self) -> Outcome {
        let ended = self.ended.wait_for(Option::is_some).await.ok().and_then(|ended| *ended);
        ended.map_or(Outcome::Failed(Cause::Internal), |(outcome, _)| outcome)
    }

    /// What the request's models used, once it has an outcome.
    pub fn usage(&self) -> Option<Usage> {
        self.ended.borrow().map(|(_, usage)| usage)
    }

    /// Cancels the request, unless it has ended.
    pub fn cancel(&self) {
        _ = self.stop.try_send(Outcome::Cancelled);
    }

    /// The request's cascade in [`Application::flock`](super::Application::flock).
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.cascade
    }
}

impl Stream for Response {
    type Item = AnyArtifact;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<AnyArtifact>> {
        self.outputs.poll_recv(context)
    }
}

impl Drop for Response {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AgentFailed => "agent_failed: an agent failed",
            Self::BudgetExceeded => "budget_exceeded: a budget is used up",
            Self::IterationLimitExceeded => "iteration_limit_exceeded: the workflow went round too often",
            Self::OutputLimitExceeded => "output_limit_exceeded: the workflow made too many outputs",
            Self::RequiredOutputMissing => "required_output_missing: the workflow ended without a required output",
            Self::Unanswered => "unanswered: the workflow waited for a person, and nobody answered in time",
            Self::Internal => "internal_error: the application failed",
        })
    }
}
