//! The runtime's one lock, what it guards, and how a task waits for that to change.

use std::sync::Arc;

use super::hooks::HookQueue;
use super::local::{self, LocalState};
use super::outbox::Outbox;
use super::reports::Reports;
use super::spin_lock::spin_lock;
use super::writer::Writer;
use super::{Runtime, Settings};
use crate::agent::events::Broadcaster;
use crate::agent::registered::RegisteredAgent;
use crate::board::Plan;
use crate::{Error, Result};

/// Aligned, so that writing to it does not evict the settings beside it from the other cores' caches.
#[repr(align(128))]
pub(crate) struct RuntimeState {
    /// Under this lock, so that one locked step commits a change and moves the board. It stays empty on Temporal.
    pub(super) local: LocalState,
    pub(crate) events: Broadcaster,
    pub(super) writer: Writer,
    pub(super) hooks: HookQueue,
    pub(super) outbox: Outbox,
    pub(super) reports: Reports,
    pub(super) phase: Phase,
    /// No run may start.
    pub(super) is_paused: bool,
    /// Why the flock has stopped by itself.
    pub(super) halted: Option<String>,
    /// Who waits on `idle_notify`. To notify is not free, so it is done only for them.
    idle_waiter: Option<Caller>,
    /// Whether anybody may be among the `room_waiters`.
    has_room_waiter: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Open,
    /// Work goes on, but outside publishes are refused.
    Closing,
    Closed,
    /// The flock has never led its store, and writes nothing.
    ReadOnly,
}

/// Who holds a handle. A component must not wait for the hooks, of which its own is one.
///
/// Only the program waits for room, or is refused while the flock is closing. The others are what the queue and the
/// shutdown wait for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caller {
    Program,
    Component,
    /// An agent, inside its run.
    Run,
}

impl RuntimeState {
    pub(super) fn new(plan: Arc<Plan>, agents: &[Arc<RegisteredAgent>], settings: &Settings) -> Self {
        Self {
            local: LocalState::new(plan, agents, settings),
            events: Broadcaster::default(),
            writer: Writer::default(),
            hooks: HookQueue::default(),
            outbox: Outbox::new(&settings.subscriptions),
            reports: Reports::new(settings.retention),
            phase: Phase::Open,
            is_paused: settings.starts_paused,
            halted: None,
            idle_waiter: None,
            has_room_waiter: false,
        }
    }

    /// What counts towards `max_pending`.
    fn backlog(&self) -> usize {
        self.local.queued_runs() + self.writer.in_flight() + self.hooks.backlog()
    }
}

/// The runtime while its lock is held.
pub(crate) struct Locked<'a> {
    pub(super) runtime: &'a Arc<Runtime>,
    pub(crate) state: &'a mut RuntimeState,
}

impl Runtime {
    /// Runs `step` under the lock, and then wakes whatever can go on: hooks, waiting callers and workers.
    pub(crate) fn locked<R>(self: &Arc<Self>, step: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        self.locked_during_burst(|locked| {
            locked.end_burst();
            step(locked)
        })
    }

    /// Like [`locked`](Self::locked), for a step that looks for no cascade on the board. The board may lack the newest:
    /// see `local::burst`.
    pub(super) fn locked_during_burst<R>(self: &Arc<Self>, step: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let mut state = spin_lock(&self.state);
        let mut locked = Locked { runtime: self, state: &mut state };
        let result = step(&mut locked);
        let needs_standby_worker = locked.end_step();
        drop(state);
        if needs_standby_worker {
            local::spawn_standby_worker(self);
        }
        result
    }

    /// Runs `step` under the lock until it gives an answer: now, and each time that the flock may have become idle.
    /// Until it is idle, the board may lack the newest cascades.
    pub(crate) async fn poll_on_idle<R>(self: &Arc<Self>, mut step: impl FnMut(&mut Locked<'_>) -> Option<R>) -> R {
        loop {
            // Created first, so that a notification between the step and the wait is not missed.
            let notified = self.idle_notify.notified();
            if let Some(answer) = self.locked_during_burst(&mut step) {
                return answer;
            }
            notified.await;
        }
    }

    /// Runs `step` under the lock once the queue has room for outside publishes. It may only submit changes.
    pub(crate) async fn with_room<R>(
        self: &Arc<Self>,
        caller: Caller,
        mut step: impl FnMut(&mut Locked<'_>) -> R,
    ) -> Result<R> {
        let mut step_if_room = |locked: &mut Locked<'_>| match locked.has_room(caller) {
            Ok(has_room) => has_room.then(|| Ok(step(locked))),
            Err(error) => Some(Err(error)),
        };
        if let Some(answer) = self.locked_during_burst(&mut step_if_room) {
            return answer;
        }
        // It looks again after it has joined, so that no room is missed in between.
        let waiter = self.room_waiters.join();
        loop {
            if let Some(answer) = self.locked_during_burst(&mut step_if_room) {
                return answer;
            }
            waiter.woken().await;
        }
    }
}

impl Locked<'_> {
    /// Fails if the flock takes no publishes from outside.
    pub(crate) fn check_open(&self) -> Result<()> {
        match (self.state.phase, &self.state.halted) {
            (Phase::Open, _) => Ok(()),
            (Phase::ReadOnly, _) => Err(Error::ReadOnly),
            (_, Some(why)) => Err(Error::Halted(why.clone())),
            (_, None) => Err(Error::ShutDown),
        }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.state.phase == Phase::ReadOnly
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.state.is_paused
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.phase == Phase::Closed
    }

    /// Fails if the flock takes no changes from this caller.
    pub(crate) fn check_open_for(&self, caller: Caller) -> Result<()> {
        if caller != Caller::Program && !self.is_closed() { Ok(()) } else { self.check_open() }
    }

    /// Whether a publish may go ahead. If not, [`with_room`](Runtime::with_room) is woken when it may.
    pub(crate) fn has_room(&mut self, caller: Caller) -> Result<bool> {
        self.check_open_for(caller)?;
        if caller != Caller::Program {
            return Ok(true);
        }
        let has_room = self.state.backlog() < self.runtime.settings.max_pending;
        self.state.has_room_waiter |= !has_room;
        Ok(has_room)
    }

    /// Whether no run is executing, committing or able to start.
    pub(super) fn runs_are_done(&self) -> bool {
        self.state.writer.in_flight() == 0 && self.runtime.driver().is_idle(self)
    }

    pub(super) fn is_idle(&self, caller: Caller) -> bool {
        let has_told_all = || self.state.hooks.is_done() && self.state.outbox.is_done();
        self.is_closed() || (self.runs_are_done() && (caller == Caller::Component || has_told_all()))
    }

    /// Whether the flock is idle. If not, [`poll_on_idle`](Runtime::poll_on_idle) is woken when it may be.
    pub(crate) fn poll_idle(&mut self, caller: Caller) -> bool {
        let is_idle = self.is_idle(caller);
        // A component is satisfied before a program is, and one notification wakes both.
        if !is_idle && self.state.idle_waiter != Some(Caller::Component) {
            self.state.idle_waiter = Some(caller);
        }
        is_idle
    }

    /// Whether a caller or a component's `idle` hook waits for the flock to be idle.
    #[cfg(feature = "cluster")]
    pub(crate) fn is_idle_awaited(&self) -> bool {
        self.state.idle_waiter.is_some() || !self.state.hooks.is_done()
    }

    /// True if the caller must spawn a standby worker after unlocking.
    fn end_step(&mut self) -> bool {
        self.state.events.flush();
        self.queue_idle_hook();
        if self.state.idle_waiter.is_some_and(|caller| self.is_idle(caller)) {
            self.state.idle_waiter = None;
            self.runtime.idle_notify.notify_waiters();
        }
        let may_go_on = self.state.backlog() < self.runtime.settings.max_pending || self.state.phase != Phase::Open;
        // Only one, whose own step wakes the next. To wake all for each free place would take quadratic time.
        if self.state.has_room_waiter && may_go_on {
            self.state.has_room_waiter = self.runtime.room_waiters.wake_one();
        }
        local::end_step(self)
    }
}
