//! The tasks that execute runs, with work stealing.
//!
//! A task and a locked step for each run would cost more than a quick agent does. So a worker that ends a run
//! takes the next, and while they stay quick it takes several at once into a *local queue*. As long as runs are ready
//! or in a local queue, one *standby* worker waits in tokio's queue, and it begins by stealing all local queues. So a
//! run that sleeps or never yields holds up no other, and every free core finds work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::pending::{crash_key, release_run, write_crash_count};
use crate::Ctx;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::runtime::crash_count::run_counting_crashes;
use crate::runtime::execution::{PauseBy, RunOutcome};
use crate::runtime::{Locked, Runtime};
use crate::store::ChangeKind;

/// A worker ends after this many locked steps or this long, so that the program's other tasks get to run.
const MAX_STEPS: usize = 16;
const MAX_TIME: Duration = Duration::from_millis(2);
/// Fewer while a reader of events is behind, since tokio may run 61 workers before it gets to the reader's task.
const MAX_STEPS_WHILE_READER_LAGS: usize = 6;
const MAX_LOCAL_RUNS: usize = 64;

#[derive(Default)]
pub(super) struct Workers {
    /// Whether a standby worker has been spawned, and has yet to begin.
    has_standby: bool,
    /// The local queues that are in use, for a standby worker to steal.
    local_queues: Vec<Arc<Mutex<LocalQueue>>>,
    /// The runs that were taken back out of local queues. The scheduler counts them as executing.
    stolen: VecDeque<Arc<Run>>,
}

struct LocalQueue {
    to_do: VecDeque<Arc<Run>>,
    /// The runs that have ended. The worker frees them outside the runtime's lock.
    done: Vec<(Arc<Run>, RunOutcome)>,
    /// How many of those have had their changes submitted.
    submitted: usize,
}

impl LocalQueue {
    fn new() -> Self {
        Self { to_do: VecDeque::with_capacity(MAX_LOCAL_RUNS), done: Vec::with_capacity(MAX_LOCAL_RUNS), submitted: 0 }
    }
}

impl Workers {
    /// True if there is work and no standby worker. The caller must then spawn one.
    pub(super) fn take_standby_request(&mut self, can_start_run: bool) -> bool {
        let has_work = can_start_run || !self.local_queues.is_empty() || !self.stolen.is_empty();
        has_work && !std::mem::replace(&mut self.has_standby, true)
    }
}

pub(in crate::runtime) fn spawn_standby_worker(runtime: &Arc<Runtime>) {
    runtime.tokio.spawn(work(runtime.clone()));
    // tokio keeps the task that was spawned last in a LIFO slot, from which no other thread can steal. This empty task
    // pushes the worker out of that slot.
    if tokio::task::try_id().is_some() {
        runtime.tokio.spawn(async {});
    }
}

async fn work(runtime: Arc<Runtime>) {
    let Some(first) = runtime.locked_during_burst(|locked| locked.steal_and_take_run()) else { return };
    let mut now = runtime.clock.now();
    let deadline = now.after(MAX_TIME);
    let mut ctx = Ctx::new(runtime.services.clone(), first);
    let mut local_queue: Option<Arc<Mutex<LocalQueue>>> = None;
    let mut step = 0;
    loop {
        let mut outcome = execute(&runtime, &mut ctx, &mut now).await;
        if let Some(queue) = local_queue.as_ref().filter(|_| now < deadline) {
            let mut queue = queue.lock();
            if let Some(next) = queue.to_do.pop_front() {
                queue.done.push((ctx.run, outcome));
                ctx = Ctx::new(ctx.services, next);
                continue;
            }
        }
        step += 1;
        let next = runtime.locked_during_burst(|locked| {
            if let Some(queue) = &local_queue {
                locked.state.local.workers.local_queues.retain(|other| !Arc::ptr_eq(other, queue));
                locked.empty_local_queue(queue);
            }
            locked.end_run(&ctx.run, &mut outcome);
            let max_steps =
                if locked.state.events.has_reader_behind() { MAX_STEPS_WHILE_READER_LAGS } else { MAX_STEPS };
            if step >= max_steps || now >= deadline {
                return None;
            }
            let next = locked.take_run()?;
            // Twice as many each step, since the runs have been quick so far.
            locked.fill_local_queue(&mut local_queue, MAX_LOCAL_RUNS.min(2 << step));
            Some(next)
        });
        if let Some(queue) = &local_queue {
            let mut queue = queue.lock();
            queue.done.clear();
            queue.submitted = 0;
        }
        let Some(next) = next else { return };
        ctx = Ctx::new(ctx.services, next);
    }
}

/// Executes a run, and has the change that ends it take it off a durable store's list of unfinished work.
async fn execute(runtime: &Arc<Runtime>, ctx: &mut Ctx, now: &mut Time) -> RunOutcome {
    let executor = runtime.executor(PauseBy::Sleeping);
    let mut outcome = match ctx.run.resumed() {
        None => executor.run(ctx, now).await,
        Some(resumed) => {
            let run = ctx.run.clone();
            let write_ahead = |count| write_crash_count(runtime, &run, count);
            // Boxed, so that a worker's future stays small.
            Box::pin(run_counting_crashes(executor, ctx, now, resumed, write_ahead)).await
        }
    };
    if let RunOutcome::Finished(change) = &mut outcome {
        let failed = matches!(&change.kind, ChangeKind::Finish(_, record) if record.failure.is_some());
        change.pending_edits = release_run(runtime, &ctx.run, failed);
    } else if let (RunOutcome::Suspended(change), Some(_)) = (&mut outcome, ctx.run.resumed()) {
        // It has come this far without a crash.
        change.pending_edits.push((crash_key(&ctx.run), None));
    }
    outcome
}

impl Locked<'_> {
    /// How a standby worker begins.
    fn steal_and_take_run(&mut self) -> Option<Arc<Run>> {
        let workers = &mut self.state.local.workers;
        workers.has_standby = false;
        for queue in std::mem::take(&mut workers.local_queues) {
            self.empty_local_queue(&queue);
        }
        self.take_run()
    }

    fn take_run(&mut self) -> Option<Arc<Run>> {
        if let Some(run) = self.state.local.workers.stolen.pop_front() {
            return Some(run);
        }
        if self.is_paused() {
            return None;
        }
        while self.state.local.scheduler.ready_runs() == 0 && self.advance_burst() {}
        let run = self.state.local.scheduler.start_next()?;
        self.state.events.emit_run_started(&run);
        Some(run)
    }

    /// Only a backlog is worth a local queue.
    fn fill_local_queue(&mut self, queue: &mut Option<Arc<Mutex<LocalQueue>>>, count: usize) {
        if self.state.local.startable() > MAX_LOCAL_RUNS {
            let queue = queue.get_or_insert_with(|| Arc::new(Mutex::new(LocalQueue::new())));
            queue.lock().to_do.extend(std::iter::from_fn(|| self.take_run()).take(count));
            self.state.local.workers.local_queues.push(queue.clone());
        }
    }

    /// Submits what a local queue has done, and takes back what it has not begun.
    fn empty_local_queue(&mut self, queue: &Mutex<LocalQueue>) {
        let LocalQueue { to_do, done, submitted } = &mut *queue.lock();
        self.state.local.workers.stolen.append(to_do);
        for (run, outcome) in &mut done[*submitted..] {
            self.end_run(run, outcome);
        }
        *submitted = done.len();
    }

    fn end_run(&mut self, run: &Run, outcome: &mut RunOutcome) {
        let ready_before = self.state.local.scheduler.ready_runs();
        self.state.local.scheduler.end_execution(run.agent_id);
        match outcome {
            RunOutcome::Finished(change) if !run.is_aborted() => _ = self.submit_in_place(change),
            RunOutcome::Suspended(change) if !run.is_aborted() => _ = self.submit_in_place(change),
            _ => {
                // Its change may hold the lock on a decision's subject.
                *outcome = RunOutcome::Aborted;
                // A `cancel` waits for the runs that it has aborted.
                self.runtime.idle_notify.notify_waiters();
            }
        }
        // The burst advances only when the ready queue is empty, so runs that keep refilling the queue would starve it.
        if self.state.local.scheduler.ready_runs() > ready_before {
            self.end_burst();
        }
    }
}
