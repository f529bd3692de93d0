//! The driver that has the whole board in this process.
//!
//! A committed change moves the board in `apply`. The runs that this starts wait in the `scheduler` for a `worker`,
//! whose results are changes again. A `burst` of publishes waits before the board.
//!
//! With a durable store, `pending` keeps unfinished work on record, and after a restart `resume` takes it up. The
//! `quarantine` keeps the runs apart that may have caused a crash. A run is `suspended` while it waits for a person or
//! `calls` an inner workflow. Its questions are in the `inbox`, as are `unsure` decisions. `under_way` lists the runs at
//! any of these places.

mod apply;
mod burst;
mod calls;
mod inbox;
mod past_choices;
mod pending;
mod quarantine;
mod removal;
mod resume;
mod retries;
mod scheduler;
mod suspended;
mod timers;
mod under_way;
mod unsure;
mod waiting;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use futures_util::future::BoxFuture;

use self::burst::Burst;
use self::inbox::Inbox;
use self::quarantine::Quarantine;
use self::resume::StrandedInput;
use self::retries::RestartedRuns;
use self::scheduler::Scheduler;
use self::suspended::StoredJournal;
use self::timers::Timers;
use self::worker::Workers;
pub(super) use self::worker::spawn_standby_worker;
use super::lifecycle::Watchers;
use super::{
    Caller, Driver, FoundQuestion, Locked, PendingReceipt, QuestionFilter, RunCounts, RunUnderWay, Runtime, Settings,
    UnderWayFilter, Unfinished,
};
use crate::agent::registered::RegisteredAgent;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::{Board, GateId, Plan, RunKey, Stall};
use crate::data::visibility::ReaderIdentity;
use crate::store::durable::BudgetUse;
use crate::store::{Change, ChangeKind, DurableStore, PendingWork, Receipt, Retries, Spending};
use crate::{AnyArtifact, BoxError, CorrelationId, Report, Result, RunId, Waiting};

/// Its state is the [`LocalState`] under the runtime's lock.
pub(crate) struct LocalDriver;

pub(super) struct LocalState {
    board: Board<AnyArtifact>,
    burst: Burst,
    scheduler: Scheduler,
    quarantine: Quarantine,
    workers: Workers,
    timers: Timers,
    watchers: Watchers,
    /// The runs that wait for a durable store to put their inputs on record.
    claiming: HashMap<RunKey, Arc<Run>>,
    /// The runs that wait for people or inner workflows.
    suspended: HashMap<RunKey, Arc<Run>>,
    inbox: Inbox,
    /// During a restart, the journals whose runs have yet to start. Afterwards, those of stranded inputs.
    stored_journals: HashMap<RunId, StoredJournal>,
    restarted: RestartedRuns,
    /// By cascade, the stored inputs that this flock could not resume.
    stranded: BTreeMap<CorrelationId, Vec<StrandedInput>>,
    /// The calls that some of those are part of.
    stranded_calls: HashSet<CorrelationId>,
    /// How many cancellations have yet to put on record what they did to other cascades.
    uncommitted_cancel_effects: usize,
    /// The runs that the board has stopped, until that is on record.
    uncommitted_aborts: HashSet<RunKey>,
}

impl LocalState {
    pub(super) fn new(plan: Arc<Plan>, agents: &[Arc<RegisteredAgent>], settings: &Settings) -> Self {
        let agent_limits = agents.iter().map(|agent| agent.declared.max_concurrency);
        Self {
            board: Board::new(plan),
            burst: Burst::default(),
            scheduler: Scheduler::new(settings.max_concurrency, agent_limits),
            quarantine: Quarantine::default(),
            workers: Workers::default(),
            timers: Timers::default(),
            watchers: Watchers::default(),
            claiming: HashMap::default(),
            suspended: HashMap::default(),
            inbox: Inbox::default(),
            stored_journals: HashMap::default(),
            restarted: RestartedRuns::default(),
            stranded: BTreeMap::new(),
            stranded_calls: HashSet::default(),
            uncommitted_cancel_effects: 0,
            uncommitted_aborts: HashSet::default(),
        }
    }

    pub(super) fn queued_runs(&self) -> usize {
        self.scheduler.queued() + self.burst.runs()
    }

    /// How many runs are queued, executing or committing.
    pub(super) fn unfinished_runs(&self) -> usize {
        self.scheduler.len() + self.claiming.len() + self.burst.runs()
    }

    /// How many runs could start now.
    fn startable(&self) -> usize {
        self.scheduler.free_slots().min(self.scheduler.waiting_for_slot() + self.burst.runs())
    }

    pub(super) fn has_waiting_inputs(&self) -> bool {
        self.board.stalls(None).next().is_some() || !self.suspended.is_empty()
    }

    fn run(&self, key: RunKey) -> Option<&Arc<Run>> {
        self.scheduler.get(key).or_else(|| self.claiming.get(&key)).or_else(|| self.suspended.get(&key))
    }

    /// The runs of a cascade that have not ended.
    fn runs_of(&self, cascade: &CorrelationId) -> impl Iterator<Item = &Arc<Run>> {
        self.board.runs_of(cascade).into_iter().filter_map(|key| self.run(key))
    }

    fn abort(&mut self, key: RunKey) {
        if let Some(run) = self.run(key).cloned() {
            run.end_journal();
            self.withdraw_questions(&run);
        }
        self.claiming.remove(&key);
        self.suspended.remove(&key);
        if let Some(run) = self.scheduler.remove(key) {
            run.abort();
        }
    }

    /// Updates the parts of a change that depend on the board as it is at the moment of the commit.
    fn update_for_commit(&self, change: &mut Change) {
        // A batch outlives some of its members, and what it has made for one of those is not stored.
        if matches!(&change.kind, ChangeKind::Finish(_, run) if run.lineage.may_span_cascades()) {
            change.retain_outputs(|output| !self.board.is_cancelled(&output.header().lineage));
        }
        // The run's own end was being committed when the board stopped it.
        if matches!(change.kind, ChangeKind::Abort(key, _) if !self.uncommitted_aborts.contains(&key)) {
            change.kind = ChangeKind::Bookkeeping;
        }
        change.confirm_turn(|cascade| self.board.active_runs(cascade) == 0);
    }
}

/// Takes up what the store has left unfinished, and starts the schedules.
pub(crate) async fn start(runtime: &Arc<Runtime>) -> Result<()> {
    let schedules = resume::resume(runtime).await?;
    timers::start_schedules(runtime, schedules);
    Ok(())
}

/// Runs at the end of every locked step. True if the caller must [`spawn_standby_worker`] after unlocking.
pub(super) fn end_step(locked: &mut Locked<'_>) -> bool {
    locked.arm_deadline_timer();
    let local = &mut locked.state.local;
    if local.quarantine.take_end_of_round(&local.scheduler) {
        locked.runtime.idle_notify.notify_waiters();
    }
    let can_start_run = !locked.is_paused() && locked.state.local.startable() > 0;
    locked.state.local.workers.take_standby_request(can_start_run)
}

impl Driver for LocalDriver {
    fn submit(&self, locked: &mut Locked<'_>, mut change: Change) -> PendingReceipt {
        // Any other change may concern a cascade of the burst.
        if !matches!(&change.arrivals[..], [only] if only.is_uncorrelated) {
            locked.end_burst();
        }
        locked.submit_in_place(&mut change)
    }

    fn prepare(&self, locked: &mut Locked<'_>, change: &mut Change) -> bool {
        let local = &locked.state.local;
        let is_aborted = matches!(change.kind, ChangeKind::Finish(key, _) if local.scheduler.get(key).is_none());
        let is_too_late = is_aborted || local.is_stale(change);
        local.update_for_commit(change);
        locked.add_deliveries(change);
        let services = &locked.runtime.services;
        if !change.has_caller() && services.stores_flock_budget() {
            let total = PendingWork::Budget(services.meters.flock.total());
            change.pending_edits.push((BudgetUse::KEY.to_owned(), Some(total)));
        }
        !is_too_late
    }

    fn commit<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        store: &'a DurableStore,
        changes: &'a [Change],
    ) -> BoxFuture<'a, Result<Vec<Receipt>, BoxError>> {
        Box::pin(store.commit(changes, runtime.clock.now()))
    }

    fn halts_on_outage(&self) -> bool {
        true
    }

    fn apply(&self, locked: &mut Locked<'_>, mut change: Change) {
        locked.apply(&mut change);
    }

    fn is_idle(&self, locked: &Locked<'_>) -> bool {
        let local = &locked.state.local;
        local.scheduler.executing() == 0 && (local.queued_runs() == 0 || locked.is_paused())
    }

    fn wait_until_idle<'a>(&'a self, runtime: &'a Arc<Runtime>, caller: Caller, flush: bool) -> BoxFuture<'a, Report> {
        Box::pin(waiting::until_idle(runtime, caller, flush))
    }

    fn wait_until_settled<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Report> {
        Box::pin(waiting::until_settled(runtime, cascade))
    }

    fn until_settled<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<()>> {
        Box::pin(waiting::once_settled(runtime, cascade, |locked| {
            if locked.state.local.board.is_settled(cascade) { Ok(()) } else { locked.check_open() }
        }))
    }

    fn flush_batches_of<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            runtime.locked(|locked| {
                locked.check_open_for(Caller::Component)?;
                locked.state.local.board.flush_batches_of(runtime.clock.now(), cascade);
                locked.handle_effects();
                Ok(())
            })
        })
    }

    fn unfinished<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<Unfinished>> {
        Box::pin(async move { Ok(waiting::unfinished(runtime, cascade, reader).await) })
    }

    fn lists_all_runs(&self) -> bool {
        true
    }

    /// They are sent in the step that moves the board.
    fn wait_for_events<'a>(&'a self, _: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    fn activity<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        reader: Option<&'a ReaderIdentity>,
    ) -> BoxFuture<'a, Result<(Vec<RunCounts>, Vec<Waiting>)>> {
        Box::pin(async move { Ok(runtime.locked(|locked| (locked.run_counts(reader), locked.waiting(None, reader)))) })
    }

    fn stalls_at<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        gates: &'a [GateId],
    ) -> BoxFuture<'a, Result<Vec<Stall<AnyArtifact>>>> {
        let is_wanted = |stall: &Stall<AnyArtifact>| gates.binary_search(&stall.gate).is_ok();
        Box::pin(async move { Ok(runtime.locked(|it| it.state.local.board.stalls(None).filter(is_wanted).collect())) })
    }

    fn runs_under_way<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: UnderWayFilter<'a>,
    ) -> BoxFuture<'a, Result<Vec<RunUnderWay>>> {
        Box::pin(async move { Ok(under_way::list(runtime, filter)) })
    }

    fn retries<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<Retries>> {
        Box::pin(async { Ok(runtime.locked(|locked| locked.state.local.retries())) })
    }

    fn inform_store<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            waiting::until_queue_is_stored(runtime, |local| !local.uncommitted_aborts.is_empty()).await;
            Ok(())
        })
    }

    fn open_questions<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        filter: &'a QuestionFilter,
    ) -> BoxFuture<'a, Result<Vec<FoundQuestion>>> {
        Box::pin(inbox::open_questions(runtime, filter))
    }

    fn unfinished_spending<'a>(
        &'a self,
        runtime: &'a Arc<Runtime>,
        cascade: &'a CorrelationId,
    ) -> BoxFuture<'a, Result<Spending>> {
        Box::pin(async { Ok(runtime.locked(|locked| locked.state.local.unfinished_spending(cascade))) })
    }

    fn blocks_retry(&self, locked: &Locked<'_>, _: &CorrelationId, run: &RunId) -> bool {
        locked.state.local.is_running_again(run)
    }

    fn cancel<'a>(&'a self, runtime: &'a Arc<Runtime>, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<bool>> {
        Box::pin(waiting::cancel(runtime, cascade))
    }

    fn cancel_without_waiting(&self, locked: &mut Locked<'_>, cascade: &CorrelationId) -> bool {
        if !locked.is_closed() && locked.has_work_to_cancel(cascade) {
            locked.submit_locally(Change::without_artifacts(ChangeKind::Cancel(cascade.clone()), Vec::new()));
        }
        true
    }

    fn prune<'a>(&'a self, runtime: &'a Arc<Runtime>, before: Time) -> BoxFuture<'a, Result<usize>> {
        Box::pin(removal::prune(runtime, before))
    }

    fn stop_taking_work<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        Box::pin(async { runtime.locked(|locked| locked.state.local.timers.stop_schedules()) })
    }

    fn interrupt_runs<'a>(&'a self, runtime: &'a Arc<Runtime>) -> BoxFuture<'a, ()> {
        Box::pin(async {
            let commit = runtime.locked(|locked| {
                let mut edits = Vec::new();
                for (run, is_started) in locked.state.local.scheduler.runs() {
                    if is_started && !run.has_ended() {
                        run.abort();
                        edits.extend(pending::restore_crash_count(run));
                    }
                }
                locked.submit(Change::without_artifacts(ChangeKind::Bookkeeping, edits))
            });
            // The writer keeps the order, so the runs that did end in time are committed by then.
            _ = commit.wait(runtime).await;
        })
    }

    fn abort_work(&self, locked: &mut Locked<'_>) {
        let local = &mut locked.state.local;
        for key in local.scheduler.keys() {
            local.abort(key);
        }
        local.timers.stop_all();
        local.inbox.stop_timer();
        local.quarantine.stop();
        local.watchers.clear();
    }

    /// Its tasks have ended with [`abort_work`](Self::abort_work).
    fn disconnect(&self) {}
}
