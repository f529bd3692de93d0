//! The tasks that sleep: one until the board's next deadline, and one for each schedule.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::task::AbortHandle;

use crate::base::clock::{SMALLEST_JUMP_MICROS, Time};
use crate::board::Arrival;
use crate::runtime::schedule::AgentSchedule;
use crate::runtime::{Caller, Locked, Runtime};
use crate::store::{Change, ChangeKind, PendingWork, PublishDetails, ScheduleProgress};
use crate::{AnyArtifact, Error};

/// A firing that is late by more than this counts as missed.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Timers {
    /// The task that sleeps until the board's next deadline, and when it wakes.
    deadline: Option<(Time, AbortHandle)>,
    schedules: Vec<AbortHandle>,
}

impl Timers {
    pub(super) fn stop_schedules(&mut self) {
        for task in self.schedules.drain(..) {
            task.abort();
        }
    }

    pub(super) fn stop_all(&mut self) {
        self.stop_deadline_task();
        self.stop_schedules();
    }

    fn stop_deadline_task(&mut self) {
        if let Some((_, task)) = self.deadline.take() {
            task.abort();
        }
    }
}

impl Locked<'_> {
    /// Call it before an artifact made `at` that time arrives. A board that stayed ahead of a clock that was set back
    /// would end embargoes early, and begin timeouts late.
    #[inline]
    pub(super) fn follow_clock_back(&mut self, at: Time) {
        let board = &mut self.state.local.board;
        if board.now().since(at) >= Duration::from_micros(SMALLEST_JUMP_MICROS) {
            board.set_clock_back(self.runtime.clock.now());
        }
    }

    pub(super) fn fire_due_timers(&mut self) {
        self.expire_due_questions();
        if !self.is_closed() && self.state.local.board.next_deadline().is_some() {
            self.state.local.board.tick(self.runtime.clock.now());
            self.handle_effects();
        }
    }

    /// Sees to it that a task wakes by the board's next deadline.
    pub(super) fn arm_deadline_timer(&mut self) {
        let Some(due) = self.state.local.board.next_deadline() else { return };
        let is_armed = self.state.local.timers.deadline.as_ref().is_some_and(|(wakes_at, _)| *wakes_at <= due);
        if is_armed || self.is_closed() {
            return;
        }
        let task = self.runtime.tokio.spawn(fire_at(self.runtime.clone(), due));
        let timers = &mut self.state.local.timers;
        timers.stop_deadline_task();
        timers.deadline = Some((due, task.abort_handle()));
    }
}

async fn fire_at(runtime: Arc<Runtime>, due: Time) {
    runtime.clock.sleep_until(due).await;
    runtime.locked(|locked| {
        // A task that was replaced may get here all the same, and must not leave its successor behind.
        locked.state.local.timers.stop_deadline_task();
        locked.fire_due_timers();
    });
}

/// `stored` says where the schedules stood, by their keys. A read-only flock starts none.
pub(super) fn start_schedules(runtime: &Arc<Runtime>, mut stored: HashMap<String, ScheduleProgress>) {
    if runtime.locked(|locked| locked.is_read_only()) {
        return;
    }
    for schedule in (0..runtime.agents.len()).filter_map(|agent| AgentSchedule::new(runtime, agent)) {
        let progress = stored.remove(&PendingWork::schedule_key(schedule.name()));
        let task = runtime.tokio.spawn(run_schedule(runtime.clone(), schedule, progress));
        runtime.locked(|locked| locked.state.local.timers.schedules.push(task.abort_handle()));
    }
}

/// The task of one schedule. If its times have changed since `stored` was committed, it starts afresh.
async fn run_schedule(runtime: Arc<Runtime>, schedule: AgentSchedule, stored: Option<ScheduleProgress>) {
    let mut progress = match stored.filter(|stored| stored.times == schedule.times_as_text()) {
        Some(stored) => stored,
        None => {
            // On record at once, or a program that restarts often would never get to its first firing.
            let first = schedule.initial_progress(runtime.clock.started_at());
            commit_firing(&runtime, &schedule, None, &first).await;
            first
        }
    };
    while let Some(due) = schedule.next_due(&progress) {
        runtime.clock.sleep_until(due).await;
        // Firings that are all due already must let other tasks run.
        tokio::task::coop::consume_budget().await;
        let has_runs = |cascade| runtime.locked(|locked| locked.state.local.board.active_runs(cascade) > 0);
        let is_busy = progress.cascade.as_ref().is_some_and(has_runs);
        let now = runtime.clock.now();
        let missed_before = now.before(GRACE).max(runtime.clock.started_at().min(now));
        let (tick, next) = schedule.fire_or_skip(due, progress, missed_before, is_busy);
        commit_firing(&runtime, &schedule, tick, &next).await;
        progress = next;
    }
}

/// Commits a schedule's progress with its tick, if any, and tries until the store takes them.
async fn commit_firing(
    runtime: &Arc<Runtime>,
    schedule: &AgentSchedule,
    tick: Option<Arrival<AnyArtifact>>,
    progress: &ScheduleProgress,
) {
    loop {
        // A chosen id has the store look for a duplicate, so that a second try cannot commit the tick twice.
        let chose_id = runtime.store().durable().is_some();
        let mut change = Change {
            decided_subject: None,
            withheld: Vec::new(),
            arrivals: tick.iter().cloned().collect(),
            kind: ChangeKind::Publish(PublishDetails { chose_id, ..PublishDetails::default() }),
            pending_edits: vec![(
                PendingWork::schedule_key(schedule.name()),
                Some(PendingWork::Schedule(progress.clone())),
            )],
        };
        match runtime.submit(Caller::Program, &mut change).await {
            Err(Error::Store(_)) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
            Ok(_) => return,
            // The flock is ending, and will abort this task.
            Err(_) => std::future::pending().await,
        }
    }
}
