//! The tasks that execute runs.
//!
//! A task and a turn at the lock for each run would cost more than a quick agent does. So a worker that ends a run
//! takes the next, and while they stay quick it takes several at once, on a *tray*. As long as runs are ready or on a
//! tray, one *spare* worker waits in tokio's queue, and it begins by clearing every tray. So a run that sleeps or never
//! yields holds up no other, and every free core finds work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Locked, Runtime, finish};
use crate::agent::run::Run;
use crate::store::Change;
use crate::{Ctx, Event};

/// A worker ends after this many turns at the lock or this long, so that the program's other tasks get theirs.
const MAX_TURNS: usize = 16;
const MAX_TIME: Duration = Duration::from_millis(2);
const MAX_ON_TRAY: usize = 64;

#[derive(Default)]
pub(super) struct Workers {
    /// Whether a spare has been spawned, and has yet to begin.
    has_spare: bool,
    trays: Vec<Tray>,
    /// Runs from cleared trays, which the scheduler counts as executing.
    handed_back: VecDeque<Arc<Run>>,
}

#[derive(Clone, Default)]
struct Tray(Arc<Mutex<Load>>);

#[derive(Default)]
struct Load {
    to_do: VecDeque<Arc<Run>>,
    done: Vec<(Arc<Run>, Option<Change>)>,
    /// Left for the worker to free, outside the lock.
    landed: Vec<Arc<Run>>,
}

impl Tray {
    fn load(&self) -> MutexGuard<'_, Load> {
        self.0.lock()
    }
}

pub(super) fn spawn_spare(runtime: &Arc<Runtime>) {
    runtime.tokio.spawn(work(runtime.clone()));
    // tokio keeps the task that a task spawned last where no other thread can take it. This one frees the spare.
    if tokio::task::try_id().is_some() {
        runtime.tokio.spawn(async {});
    }
}

async fn work(runtime: Arc<Runtime>) {
    let first = runtime.locked(|locked| {
        locked.state.workers.has_spare = false;
        std::mem::take(&mut locked.state.workers.trays).iter().for_each(|tray| locked.clear(tray));
        locked.take_run()
    });
    let Some(run) = first else { return };
    let mut now = runtime.clock.now();
    let (mut ctx, mut tray, deadline) = (Ctx::new(runtime.services.clone(), run), None::<Tray>, now.after(MAX_TIME));
    for turn in 1.. {
        let mut change = finish::drive(&runtime, &mut ctx, &mut now).await;
        while let Some(tray) = tray.as_ref().filter(|_| now < deadline) {
            {
                let mut load = tray.load();
                let Some(run) = load.to_do.pop_front() else { break };
                load.done.push((ctx.run, change));
                ctx = Ctx::new(ctx.services, run);
            }
            change = finish::drive(&runtime, &mut ctx, &mut now).await;
        }
        let next = runtime.locked(|locked| {
            if let Some(tray) = &tray {
                locked.state.workers.trays.retain(|other| !Arc::ptr_eq(&other.0, &tray.0));
                locked.clear(tray);
            }
            locked.end_task(&ctx.run, change);
            let run = (turn < MAX_TURNS && now < deadline).then(|| locked.take_run())??;
            locked.fill(&mut tray, MAX_ON_TRAY.min(2 << turn));
            Some(run)
        });
        tray.iter().for_each(|tray| tray.load().landed.clear());
        let Some(run) = next else { return };
        ctx = Ctx::new(ctx.services, run);
    }
}

impl Locked<'_> {
    /// Notes that the caller will spawn one.
    pub(super) fn needs_spare(&mut self) -> bool {
        let Workers { has_spare, trays, handed_back } = &mut self.state.workers;
        let has_work = self.state.scheduler.startable() > 0 || !trays.is_empty() || !handed_back.is_empty();
        has_work && !std::mem::replace(has_spare, true)
    }

    fn take_run(&mut self) -> Option<Arc<Run>> {
        self.state.workers.handed_back.pop_front().or_else(|| {
            let run = self.state.scheduler.next()?;
            self.state.events.emit(|| Event::run_started(&run));
            Some(run)
        })
    }

    /// Only a backlog is worth a tray.
    fn fill(&mut self, tray: &mut Option<Tray>, count: usize) {
        if self.state.scheduler.startable() > MAX_ON_TRAY {
            let tray = tray.get_or_insert_default();
            tray.load().to_do.extend(std::iter::from_fn(|| self.take_run()).take(count));
            self.state.workers.trays.push(tray.clone());
        }
    }

    fn clear(&mut self, tray: &Tray) {
        let Load { to_do, done, landed } = &mut *tray.load();
        self.state.workers.handed_back.append(to_do);
        for (run, change) in done.drain(..) {
            self.end_task(&run, change);
            landed.push(run);
        }
    }
}
