//! The runtime's driver for a flock whose boards are in Temporal's workflows.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::entries::store_error;
use super::node::{ClusterNode, NodeState};
use crate::base::clock::Time;
use crate::board::{GateId, Stall};
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{
    Caller, Driver, FoundQuestion, HookEvent, Locked, PendingReceipt, QuestionFilter, RunCounts, RunUnderWay, Runtime,
    UnderWayFilter, Unfinished, watch,
};
use crate::store::{Change, ChangeKind, DurableStore, Receipt, Retries, Spending};
use crate::{AnyArtifact, BoxError, CorrelationId, Error, Report, Result, RunId, Waiting};

/// A node without its runtime. The runtime owns its driver, so a reference back would be a cycle.
pub(super) struct ClusterDriver(pub(super) Arc<NodeState>);

impl ClusterDriver {
    fn node(&self, runtime: &Arc<Runtime>) -> ClusterNode {
        ClusterNode { runtime: runtime.clone(), state: self.0.clone() }
    }
}

impl NodeState {
    /// Tells the components of this process of a change that it has committed. Events and reports come from the store.
    pub(super) fn on_commit(&self, locked: &mut Locked<'_>, change: &Change) {
        if !matches!(change.kind, ChangeKind::Delivered(_)) {
            self.idle.note_possible_work();
        }
        for artifact in change.artifacts().filter(|artifact| !artifact.stays_inside()) {
            locked.queue_hook(|| HookEvent::Published(artifact.clone()));
        }
    }

    async fn until_settled(&self, runtime: &Arc<Runtime>, cascade: &CorrelationId) {
        let woken = runtime.locked(|locked| {
            if locked.is_closed() {
                return None;
            }
            Some(watch(&mut self.new_watchers.lock(), cascade))
        });
        if let Some(woken) = woken {
            self.wake_follower.notify_one();
            _ = woken.await;
        }
    }

    /// Drops the attempts in this process, and lets no other begin.
    fn abort_attempts(&self) {
        self.run_permits.close();
        self.suspect_turn.close();
        for run in self.local_runs.lock().values().flatten() {
            run.abort();
        }
    }
}

impl ClusterNode {
    /// Waits until the store shows no work in any process, and returns what then waits at gates.
    async fn wait_until_idle(&self, caller: Caller, flush: bool) -> Result<Unfinished> {
        loop {
            self.runtime.locked(|_| self.idle.note_possible_work());
            let poll = |locked: &mut Locked<'_>| {
                if locked.poll_idle(caller) {
                    return Some(());
                }
                self.wake_follower.notify_one();
                None
            };
            self.runtime.poll_on_idle(poll).await;
            // A shutdown leaves partial batches to the other workers.
            let may_flush = flush && self.runtime.locked(|locked| locked.check_open().is_ok() || locked.is_read_only());
            if !may_flush || !self.flush_next_batches(None).await? {
                if caller == Caller::Program && !self.runtime.settings.subscriptions.is_empty() {
                    self.poll_deliveries().await;
                    self.runtime.poll_on_idle(poll).await;
                    // This gives up the lease, which the next process would otherwise have to wait for.
                    self.poll_deliveries().await;
                }
                return self.unfinished(None, None).await;
            }
        }
    }
}

/// Adds the waiting inputs to a report, or the error that kept them from being read.
fn with_waiting(mut report: Report, unfinished: Result<Unfinished>) -> Report {
    match unfinished {
        Ok(unfinished) => report.waiting = unfinished.waiting,
        Err(error) => {
            report.halted.get_or_insert(error.to_string());
        }
    }
    report
}

impl Driver for ClusterDriver {
    fn submit(&self, locked: &mut Locked<'_>, change: Change) -> PendingReceipt {
        locked.queue_for_writer(change)
    }

    /// Every change is ready at once: what depends on other work is read from the store, inside the commit.
    fn prepare(&self, _: &mut Locked<'_>, _: &mut Change) -> bool {
        true
    }

    fn commit<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        _: &'a DurableStore,
        changes: &'a [Change],
    ) -> BoxFuture<'a, Result<Vec<Receipt>, BoxError>> {
        Box::pin(async {
            self.node(runtime).submit(changes).await.map_err(|error| match error {
                Error::Store(cause) => cause,
                error => error.into(),
            })
        })
    }

    /// This process keeps nothing that could be lost, and so has no reason to stop.
    fn halts_on_outage(&self) -> bool {
        false
    }

    fn apply(&self, locked: &mut Locked<'_>, change: Change) {
        self.0.on_commit(locked, &change);
    }

    fn is_idle(&self, _: &Locked<'_>) -> bool {
        self.0.idle.unconfirmed_generation().is_none()
    }

    fn wait_until_idle<'a>(&'a self, runtime: &'a Arc<Runtime>, caller: Caller, flush: bool) -> BoxFuture<'a, Report> {
        Box::pin(async move {
            let unfinished = self.node(runtime).wait_until_idle(caller, flush).await;
            with_waiting(runtime.locked(|locked| locked.take_report()), unfinished)
        })
    }

    fn wait_until_settled<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Report> {
        Box::pin(async move {
            self.0.until_settled(runtime, cascade).await;
            let unfinished = self.node(runtime).unfinished(Some(cascade), None).await;
            with_waiting(runtime.locked(|locked| locked.cascade_report(cascade)), unfinished)
        })
    }

    fn until_settled<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.0.until_settled(runtime, cascade).await;
            // Both wake every caller, however far its cascade has come.
            runtime.locked(|locked| locked.check_open_for(Caller::Component))?;
            self.0.outage.lock().clone().map_or(Ok(()), |reason| Err(store_error(reason)))
        })
    }

    fn flush_batches_of<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { self.node(runtime).flush_next_batches(Some(cascade)).await.map(drop) })
    }

    fn unfinished<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<Unfinished>> {
        Box::pin(async move { self.node(runtime).unfinished(Some(cascade), reader).await })
    }

    /// Work that is on its way to a shard is in no list.
    fn lists_all_runs(&self) -> bool {
        false
    }

    fn wait_for_events<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        // The next poll of the store finds that an unused cascade has settled, and says so once it has caught up.
        Box::pin(async { self.0.until_settled(runtime, &CorrelationId::generate(runtime.clock.now())).await })
    }

    fn activity<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<(Vec<RunCounts>, Vec<Waiting>)>> {
        Box::pin(async move { self.node(runtime).activity(reader).await })
    }

    fn runs_under_way<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: UnderWayFilter<'a>,
    ) -> BoxFuture<'a, Result<Vec<RunUnderWay>>> {
        Box::pin(async move { self.node(runtime).runs_under_way(filter).await })
    }

    fn retries<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<Retries>> {
        Box::pin(async { self.node(runtime).retries().await })
    }

    /// A shard commits the runs that it has stopped together with the views that no longer have them.
    fn inform_store<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { self.node(runtime).notice_prune().await })
    }

    fn stalls_at<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        gates: &'a [GateId],
    ) -> BoxFuture<'a, Result<Vec<Stall<AnyArtifact>>>> {
        Box::pin(async { self.node(runtime).stalls_at(gates).await })
    }

    fn open_questions<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: &'a QuestionFilter,
    ) -> BoxFuture<'a, Result<Vec<FoundQuestion>>> {
        Box::pin(async { self.node(runtime).open_questions(filter).await })
    }

    fn unfinished_spending<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<Spending>> {
        Box::pin(async { self.node(runtime).unfinished_spending(cascade).await })
    }

    /// The commit lets each retry through once, and a shard defers one whose failed run it still counts as active.
    fn blocks_retry(&self, _: &Locked<'_>, _: &CorrelationId, _: &RunId) -> bool {
        false
    }

    fn cancel<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { self.node(runtime).cancel(cascade).await })
    }

    fn cancel_without_waiting(&self, _: &mut Locked<'_>, _: &CorrelationId) -> bool {
        false
    }

    fn prune<'a>(&'a self, runtime: &'a Arc<Runtime>, before: Time) -> BoxFuture<'a, Result<usize>> {
        Box::pin(async move { self.node(runtime).prune(before).await })
    }

    /// Waits for the runs of this process. The work of the others goes on.
    fn stop_taking_work<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        Box::pin(async {
            self.0.transport.stop().await;
            runtime.locked(|_| self.0.idle.ignore_other_processes());
        })
    }

    /// Each activity then hands its run back to its workflow.
    fn interrupt_runs<'a>(&'a self, _: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        self.0.abort_attempts();
        self.0.transport.stop()
    }

    fn abort_work(&self, _: &mut Locked<'_>) {
        self.0.new_watchers.lock().clear();
    }

    fn disconnect(&self) {
        drop(self.0.transport.stop());
        self.0.abort_attempts();
        for task in self.0.background_tasks.lock().drain(..) {
            task.abort();
        }
    }
}
