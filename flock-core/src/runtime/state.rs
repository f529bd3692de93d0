//! What the lock guards.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::hooks::Hooks;
use super::resume::Stranded;
use super::scheduler::Scheduler;
use super::worker::Workers;
use super::writer::Writer;
use super::{Caller, Runtime, Settings};
use crate::agent::events::Broadcaster;
use crate::agent::registered::RegisteredAgent;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::{Ambiguity, Board, Plan, RunKey};
use crate::data::record::RunRecord;
use crate::runtime::ledger::ReportLog;
use crate::store::{AnyStore, Change, ChangeKind, Publishing, Query, Receipt, Trim};
use crate::{AnyArtifact, CorrelationId, Error, Expired, Failure, Result, Withheld};

/// Aligned, so that writing to it does not evict the settings beside it from the other cores' caches.
#[repr(align(128))]
pub(crate) struct State {
    pub(crate) board: Board<AnyArtifact>,
    pub(crate) events: Broadcaster,
    pub(super) scheduler: Scheduler,
    pub(super) workers: Workers,
    pub(super) writer: Writer,
    pub(super) hooks: Hooks,
    /// Runs that wait for their inputs to go on record.
    pub(super) claiming: HashMap<RunKey, Arc<Run>>,
    pub(super) stranded: BTreeMap<CorrelationId, Vec<Stranded>>,
    /// How many cancellations have yet to put on record what they did to other cascades.
    pub(super) uncommitted_cancel_effects: usize,
    /// The tasks of the schedules.
    pub(super) timers: Vec<AbortHandle>,
    pub(super) phase: Phase,
    pub(super) halted: Option<String>,
    pub(super) failures: ReportLog<Failure>,
    pub(super) expiries: ReportLog<Expired>,
    pub(super) withheld: ReportLog<Withheld>,
    /// The newest unreported runs that called a model.
    pub(super) metered: VecDeque<RunRecord>,
    pub(super) forgotten: usize,
    /// Callers of `wait`, who are woken by dropping their sender.
    pub(super) watchers: HashMap<CorrelationId, Vec<oneshot::Sender<()>>>,
    /// With a driver, how often work may have begun elsewhere since it last found none.
    pub(super) doubts: Option<u64>,
    pub(super) alarm: Option<(Time, AbortHandle)>,
    /// Whether anyone waits on the runtime's bell of that name, since ringing is not free.
    pub(super) awaits_rest: Option<Caller>,
    awaits_room: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Open,
    /// Work goes on, but outside publishes are refused.
    Closing,
    Closed,
    /// It has never led its store.
    Reading,
}

impl State {
    pub(super) fn new(plan: Arc<Plan>, agents: &[Arc<RegisteredAgent>], settings: &Settings) -> Self {
        let reports = settings.retention.map_or(usize::MAX, |retention| retention.reports.max(1));
        let agent_limits = agents.iter().map(|agent| agent.declared.max_concurrency);
        Self {
            board: Board::new(plan),
            events: Broadcaster::default(),
            scheduler: Scheduler::new(settings.max_concurrency, agent_limits),
            workers: Workers::default(),
            writer: Writer::default(),
            hooks: Hooks::default(),
            metered: VecDeque::new(),
            claiming: HashMap::default(),
            stranded: BTreeMap::new(),
            uncommitted_cancel_effects: 0,
            timers: Vec::new(),
            phase: Phase::Open,
            halted: None,
            failures: ReportLog::new(reports),
            expiries: ReportLog::new(reports),
            withheld: ReportLog::new(reports),
            forgotten: 0,
            watchers: HashMap::default(),
            doubts: None,
            alarm: None,
            awaits_rest: None,
            awaits_room: false,
        }
    }

    pub(super) fn runs_are_done(&self) -> bool {
        self.scheduler.is_idle() && self.writer.in_flight() == 0 && self.doubts.unwrap_or_default() == 0
    }

    pub(super) fn is_idle(&self, caller: Caller) -> bool {
        self.phase == Phase::Closed || (self.runs_are_done() && (caller == Caller::Component || self.hooks.are_done()))
    }

    fn pending(&self) -> usize {
        self.scheduler.queued() + self.writer.in_flight() + self.hooks.backlog()
    }
}

/// The store's answer to a change, or the promise of one.
pub(crate) enum PendingReceipt {
    Ready(Receipt),
    Promised(oneshot::Receiver<Result<Receipt>>),
    /// A gate could not tell what this publish answers, so the store has not had it.
    Ambiguous(Box<(AnyArtifact, Ambiguity<AnyArtifact>)>),
}

impl PendingReceipt {
    pub(crate) async fn wait(self, runtime: &Arc<Runtime>) -> Result<Receipt> {
        match self {
            Self::Ready(receipt) => Ok(receipt),
            Self::Promised(answer) => answer.await.unwrap_or_else(|_| Err(runtime.ended())),
            Self::Ambiguous(refused) => Box::pin(runtime.refuse(refused.0, refused.1)).await,
        }
    }
}

impl Runtime {
    /// Publishing an id again changes nothing, and so is no error.
    async fn refuse(&self, publish: AnyArtifact, ambiguity: Ambiguity<AnyArtifact>) -> Result<Receipt> {
        if let Some(existing) = self.store().artifacts(&Query::new().ids([publish.id()]).on_own_board()).await?.pop() {
            return Ok(Receipt::Duplicate(existing));
        }
        Err(Error::Ambiguous {
            agent: self.agents[ambiguity.agent].name().to_string(),
            type_name: publish.header().info.name,
            candidates: ambiguity.candidates.iter().map(|candidate| candidate.id().clone()).collect(),
        })
    }
}

pub(crate) struct Locked<'a> {
    pub(super) runtime: &'a Arc<Runtime>,
    pub(crate) state: &'a mut State,
}

impl Locked<'_> {
    pub(crate) fn check_open(&self) -> Result<()> {
        match (self.state.phase, &self.state.halted) {
            (Phase::Open, _) => Ok(()),
            (Phase::Reading, _) => Err(Error::ReadOnly),
            (_, Some(why)) => Err(Error::Halted(why.clone())),
            (_, None) => Err(Error::ShutDown),
        }
    }

    pub(crate) fn has_room(&mut self, caller: Caller) -> Result<bool> {
        if caller == Caller::Component && self.state.phase != Phase::Closed {
            return Ok(true);
        }
        self.check_open()?;
        let has_room = self.state.pending() < self.runtime.settings.max_pending;
        self.state.awaits_room |= !has_room;
        Ok(has_room)
    }

    /// Commits and applies a change at once in memory, and otherwise queues it for the writer.
    pub(crate) fn submit(&mut self, mut change: Change) -> PendingReceipt {
        if let (ChangeKind::Publish(Publishing { chose_cascade: true, claimant: None, .. }), [arrival]) =
            (&change.kind, &change.arrivals[..])
            && let Some(ambiguity) = self.state.board.ambiguity_of(arrival)
        {
            return PendingReceipt::Ambiguous(Box::new((arrival.artifact.clone(), ambiguity)));
        }
        match self.runtime.store() {
            // The board of a flock that only reads has the same bookkeeping to do as that of the one that writes.
            _ if self.state.phase == Phase::Reading => PendingReceipt::Ready(Receipt::Committed),
            AnyStore::Memory(memory) => {
                self.drop_cancelled_outputs(&mut change);
                change.confirm_turn(|cascade| self.state.board.active_runs(cascade) == 0);
                let receipt = memory.commit(&change);
                self.apply(change, &receipt);
                PendingReceipt::Ready(receipt)
            }
            AnyStore::Durable(_) => PendingReceipt::Promised(self.state.writer.push(self.runtime, change)),
        }
    }

    pub(super) fn end_task(&mut self, run: &Run, change: Option<Change>) {
        self.state.scheduler.vacate(run.agent_id);
        match change {
            Some(change) if !run.is_aborted() => _ = self.submit(change),
            _ => self.runtime.rested.notify_waiters(),
        }
    }

    pub(super) fn trim_store(&mut self, thorough: bool) {
        if let (Some(retention), AnyStore::Memory(memory)) = (self.runtime.settings.retention, self.runtime.store()) {
            let is_unfinished = &|id: &CorrelationId| self.state.board.is_unfinished(id);
            self.state.forgotten += memory.trim(&Trim { limit: retention.artifacts, thorough, is_unfinished });
        }
    }

    /// Fires the timers that are due.
    pub(super) fn tick(&mut self) {
        if self.state.phase != Phase::Closed && self.state.board.next_deadline().is_some() {
            self.state.board.tick(self.runtime.clock.now());
            self.take_effects();
        }
    }

    pub(super) fn alarm_rang(&mut self) {
        // An alarm that was replaced may ring all the same, and must not leave its successor behind.
        if let Some((_, task)) = self.state.alarm.take() {
            task.abort();
        }
        self.tick();
    }

    /// Ends every step: sets the alarm, and wakes whoever can go on. True if the caller must spawn a spare worker.
    pub(super) fn dispatch(&mut self) -> bool {
        self.tell_if_idle();
        let (runtime, state) = (self.runtime, &mut *self.state);
        if let Some(due) = state.board.next_deadline()
            && state.phase != Phase::Closed
            && state.alarm.as_ref().is_none_or(|(set_for, _)| due < *set_for)
        {
            let task = runtime.tokio.spawn(runtime.clone().ring_alarm(due.since(runtime.clock.now())));
            if let Some((_, replaced)) = state.alarm.replace((due, task.abort_handle())) {
                replaced.abort();
            }
        }
        if state.awaits_rest.is_some_and(|caller| state.is_idle(caller)) {
            state.awaits_rest = None;
            runtime.rested.notify_waiters();
        }
        if state.awaits_room && (state.pending() < runtime.settings.max_pending || state.phase != Phase::Open) {
            state.awaits_room = false;
            runtime.room.notify_waiters();
        }
        self.needs_spare()
    }
}
