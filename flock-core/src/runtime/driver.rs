//! The seam between the runtime and whatever holds the board.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Caller, FoundQuestion, Locked, PendingReceipt, QuestionFilter, Runtime};
use crate::base::clock::Time;
use crate::board::{AgentId, GateId, Stall};
use crate::data::lineage::Lineage;
use crate::data::run_state::RunState;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Change, DurableStore, Receipt, Retries, Spending};
use crate::{AnyArtifact, ArtifactId, BoxError, CorrelationId, Report, Result, RunId, Waiting};

/// Gives committed changes to a board, and has the runs executed that the board starts.
///
/// The [`LocalDriver`](super::local::LocalDriver) has one board in this process. The driver in `cluster` has many, in
/// Temporal's workflows. The methods that take a [`Locked`] run under the runtime's lock.
pub(crate) trait Driver: Send + Sync {
    /// Commits a change at once, or queues it for the writer.
    fn submit(&self, locked: &mut Locked<'_>, change: Change) -> PendingReceipt;

    /// Brings a queued change up to date as the writer takes it. False if it must not be committed any more.
    fn prepare(&self, locked: &mut Locked<'_>, change: &mut Change) -> bool;

    /// Commits a group of changes to a durable store.
    fn commit<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        store: &'a DurableStore,
        changes: &'a [Change],
    ) -> BoxFuture<'a, Result<Vec<Receipt>, BoxError>>;

    /// Whether the flock halts once its store has failed for `store_timeout`, so that a new flock resumes its work.
    fn halts_on_outage(&self) -> bool;

    /// Acts on a change that has been committed.
    fn apply(&self, locked: &mut Locked<'_>, change: Change);

    /// Whether no run is executing or able to start, as far as the driver knows without I/O.
    fn is_idle(&self, locked: &Locked<'_>) -> bool;

    /// Waits until nothing runs or can run now. With `flush`, partial batches run too, until none is left.
    fn wait_until_idle<'a>(&'a self, runtime: &'a Arc<Runtime>, caller: Caller, flush: bool) -> BoxFuture<'a, Report>;

    /// Waits until only a publish could move the cascade. The report has only what this process has in memory.
    fn wait_until_settled<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId)
    -> BoxFuture<'a, Report>;

    /// The same wait without a report, so that nothing counts as shown. The cascade's events have been sent by then.
    /// It fails if the flock closes first.
    fn until_settled<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<()>>;

    /// Starts the most upstream partial batches that have an input of this cascade.
    fn flush_batches_of<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<()>>;

    /// What a cascade has on the board. Ask before reading the store: whatever has left the board by then is there.
    fn unfinished<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<Unfinished>>;

    /// Whether [`unfinished`](Self::unfinished) is cheap, and lists every run that it counts.
    fn lists_all_runs(&self) -> bool;

    /// Waits until the events of all that has been committed are sent.
    fn wait_for_events<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()>;

    /// The runs of each agent, by `AgentId`, and the waiting inputs of all cascades, as far as `reader` may see them.
    fn activity<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<(Vec<RunCounts>, Vec<Waiting>)>>;

    /// What waits at these gates, in all cascades. `gates` is sorted.
    fn stalls_at<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        gates: &'a [GateId],
    ) -> BoxFuture<'a, Result<Vec<Stall<AnyArtifact>>>>;

    /// The runs that have not ended, in no order.
    fn runs_under_way<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: UnderWayFilter<'a>,
    ) -> BoxFuture<'a, Result<Vec<RunUnderWay>>>;

    /// The runs that have not ended, or at least those among them that have failed before.
    fn retries<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<Retries>>;

    /// Waits until the store knows what the driver does: which runs it has stopped, and of a prune in another process.
    fn inform_store<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<()>>;

    /// The questions that wait for people.
    fn open_questions<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: &'a QuestionFilter,
    ) -> BoxFuture<'a, Result<Vec<FoundQuestion>>>;

    /// What the journals of a cascade's own unfinished runs have counted.
    fn unfinished_spending<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<Spending>>;

    /// Whether to retry this failed run now would execute it twice.
    fn blocks_retry(&self, locked: &Locked<'_>, cascade: &CorrelationId, run: &RunId) -> bool;

    /// Cancels a cascade. False if it has nothing unfinished.
    fn cancel<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<bool>>;

    /// Cancels a cascade in this step, for a `Drop`. False if that needs I/O, and so [`cancel`](Self::cancel).
    fn cancel_without_waiting(&self, locked: &mut Locked<'_>, cascade: &CorrelationId) -> bool;

    /// Removes the finished cascades in which nothing has happened since `before`, and gives their number.
    fn prune<'a>(&'a self, runtime: &'a Arc<Runtime>, before: Time) -> BoxFuture<'a, Result<usize>>;

    /// The first step of a shutdown: takes on no new work. What this process owes can then be drained.
    fn stop_taking_work<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()>;

    /// The time for a shutdown is up: drops the executing runs, so that they start again later and no crash is counted.
    fn interrupt_runs<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()>;

    /// The flock closes: drops what must not reach the writer any more, and wakes the callers of `wait`.
    fn abort_work(&self, locked: &mut Locked<'_>);

    /// The flock has closed: ends the driver's own tasks and connections.
    fn disconnect(&self);
}

/// What has not ended, as far as a reader may see it.
#[derive(Default)]
pub(crate) struct Unfinished {
    /// Counts all runs, seen or not. Work that has yet to reach its gates counts as one.
    pub(crate) active_runs: usize,
    /// Whether any input or run waits, seen or not.
    pub(crate) is_waiting: bool,
    pub(crate) runs: Vec<ActiveRun>,
    pub(crate) waiting: Vec<Waiting>,
}

/// A run that is queued or executing.
pub(crate) struct ActiveRun {
    pub(crate) agent: AgentId,
    pub(crate) inputs: Vec<ArtifactId>,
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub(crate) is_started: bool,
}

impl ActiveRun {
    pub(crate) fn id(&self, runtime: &Runtime) -> RunId {
        RunId::derive(runtime.agents[self.agent].name(), &self.inputs)
    }
}

/// Selects runs that have not ended.
#[derive(Clone, Copy, Default)]
pub(crate) struct UnderWayFilter<'a> {
    /// Empty for all.
    pub(crate) agents: &'a [AgentId],
    pub(crate) cascade: Option<&'a CorrelationId>,
    /// It must see a run's inputs, and of a run that waits all that this has read.
    pub(crate) reader: Option<&'a ReaderIdentity>,
}

impl UnderWayFilter<'_> {
    pub(crate) fn allows_agent(&self, agent: AgentId) -> bool {
        self.agents.is_empty() || self.agents.contains(&agent)
    }
}

/// A run that is queued, executing or suspended.
pub(crate) struct RunUnderWay {
    pub(crate) agent: AgentId,
    /// Their values may be missing.
    pub(crate) inputs: Vec<AnyArtifact>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) state: RunState,
    /// Only a run with a journal knows it.
    pub(crate) started_at: Option<Time>,
}

/// How many runs one agent has.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct RunCounts {
    pub(crate) queued: usize,
    pub(crate) running: usize,
    pub(crate) suspended: usize,
}

impl RunCounts {
    pub(crate) fn add(&mut self, state: RunState) {
        match state {
            RunState::Running => self.running += 1,
            RunState::Waiting => self.suspended += 1,
            _ => self.queued += 1,
        }
    }
}
