//! Notices when a run can do nothing but wait for people or inner workflows.
//!
//! A run is suspended by dropping its future. It may ask while it also has a step or a call in flight, as with `join!`,
//! and to drop that would repeat its effect later. So a question only registers itself, and the run is suspended once
//! nothing is in flight. A step or a tool is not in flight for as long as it is *blocked* by a wait inside it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;

use foldhash::HashMap;
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Journal;
use super::answer_order::HeldAnswers;
use super::suspension::Wait;
use crate::Error;

thread_local! {
    /// The pieces of work that this thread is polling, outermost first. It tells a wait which of them it blocks.
    static POLLED_WORK: RefCell<Vec<WorkId>> = const { RefCell::new(Vec::new()) };
}

/// Unique in the process, since one run may `invoke` another inside a step.
type WorkId = u64;

#[derive(Default)]
pub(super) struct Activity {
    state: Mutex<ActivityState>,
    /// Wakes the run's task, since a task that the agent has spawned may be the one that asks.
    waker: AtomicWaker,
    ended: Notify,
    pub(super) held_answers: HeldAnswers,
}

#[derive(Default)]
struct ActivityState {
    /// For each piece of work that has begun and not ended, how many waits block it.
    work: HashMap<WorkId, usize>,
    /// How many of them are not blocked.
    in_flight: usize,
    /// In the order in which they began.
    waits: BTreeMap<u64, Wait>,
    last_wait: u64,
    /// Whether the run's future is being dropped for these waits, or has been.
    is_suspending: bool,
    failure: Option<Error>,
    has_ended: bool,
}

/// Why a run's future is dropped before its end.
pub(crate) enum Interruption {
    Suspend(Vec<Wait>),
    Fail(Error),
}

struct BegunWork<'a>(&'a Activity, WorkId);

impl Drop for BegunWork<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        if state.work.remove(&self.1) == Some(0) {
            state.in_flight -= 1;
        }
        drop(state);
        self.0.wake_if_held_up();
    }
}

/// Keeps a piece of work in [`POLLED_WORK`] for one poll, which may panic.
struct PolledWork;

impl PolledWork {
    fn enter(id: WorkId) -> Self {
        POLLED_WORK.with_borrow_mut(|polled| polled.push(id));
        Self
    }
}

impl Drop for PolledWork {
    fn drop(&mut self) {
        POLLED_WORK.with_borrow_mut(Vec::pop);
    }
}

/// The work around one wait.
struct BlockedWork<'a>(&'a Activity, Vec<WorkId>);

impl BlockedWork<'_> {
    fn replace(&mut self, blocked: &[WorkId]) {
        if self.1 == blocked {
            return;
        }
        let ActivityState { work, in_flight, .. } = &mut *self.0.state.lock();
        for id in std::mem::replace(&mut self.1, blocked.to_vec()) {
            if let Some(waits) = work.get_mut(&id) {
                *waits -= 1;
                *in_flight += usize::from(*waits == 0);
            }
        }
        for id in blocked {
            if let Some(waits) = work.get_mut(id) {
                *in_flight -= usize::from(*waits == 0);
                *waits += 1;
            }
        }
    }
}

impl Drop for BlockedWork<'_> {
    fn drop(&mut self) {
        self.replace(&[]);
    }
}

/// A question that the agent stops awaiting, as in a `select!`, is not asked.
struct RegisteredWait<'a>(&'a Activity, u64);

impl Drop for RegisteredWait<'_> {
    fn drop(&mut self) {
        self.0.state.lock().waits.remove(&self.1);
    }
}

impl Activity {
    /// Keeps the run from being suspended, and from taking a further answer, until `work` is done or blocked.
    pub(super) async fn in_flight<T>(&self, work: impl Future<Output = T>) -> T {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed);
        let _begun = {
            let mut state = self.state.lock();
            state.work.insert(id, 0);
            state.in_flight += 1;
            BegunWork(self, id)
        };
        let mut work = pin!(work);
        poll_fn(|context| {
            let _polled = PolledWork::enter(id);
            work.as_mut().poll(context)
        })
        .await
    }

    /// Awaits what only the run's task can bring about, and meanwhile blocks the work around it.
    pub(super) async fn blocking<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut blocked = BlockedWork(self, Vec::new());
        let mut wait = pin!(wait);
        let mut is_first_poll = true;
        poll_fn(|context| {
            // A future may be moved into a step after it has begun.
            POLLED_WORK.with_borrow(|polled| blocked.replace(polled));
            if std::mem::take(&mut is_first_poll) {
                self.waker.wake();
            }
            wait.as_mut().poll(context)
        })
        .await
    }

    /// Wakes the run's task, if it may have something to do now that less is in flight.
    fn wake_if_held_up(&self) {
        let state = self.state.lock();
        if !state.waits.is_empty() || state.failure.is_some() || !self.held_answers.is_empty() {
            self.waker.wake();
        }
    }

    /// Has the run suspended. It returns only in a task that outlives this execution of the run.
    pub(super) async fn wait(&self, wait: Wait) {
        let _registered = {
            let mut state = self.state.lock();
            state.last_wait += 1;
            let number = state.last_wait;
            state.waits.insert(number, wait);
            RegisteredWait(self, number)
        };
        self.block().await;
    }

    /// Has the run failed, where an error would only go to its model. It returns as [`wait`](Self::wait) does.
    pub(super) async fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.block().await;
    }

    async fn block(&self) {
        self.blocking(self.until_ended()).await;
    }

    pub(super) async fn until_ended(&self) {
        let ended = self.ended.notified();
        if !self.state.lock().has_ended {
            ended.await;
        }
    }

    pub(super) fn end(&self) {
        self.state.lock().has_ended = true;
        self.ended.notify_waiters();
    }

    fn take_interruption(&self) -> Option<Interruption> {
        let mut state = self.state.lock();
        if state.in_flight > 0 {
            return None;
        }
        if let Some(error) = state.failure.take() {
            return Some(Interruption::Fail(error));
        }
        let waits: Vec<_> = std::mem::take(&mut state.waits).into_values().collect();
        state.is_suspending = !waits.is_empty();
        state.is_suspending.then_some(Interruption::Suspend(waits))
    }
}

impl Journal {
    pub(crate) fn is_suspending(&self) -> bool {
        self.activity.state.lock().is_suspending
    }

    /// Awaits all of a run's work, or drops it once it can only wait.
    pub(crate) async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        let mut work = pin!(work);
        poll_fn(|context| {
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(output));
            }
            self.activity.waker.register(context.waker());
            // What an earlier answer has led to comes first, as it does when a later execution reads it from the journal.
            let is_at_rest = self.activity.state.lock().in_flight == 0;
            if is_at_rest && self.activity.held_answers.release_earliest() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            self.activity.take_interruption().map_or(Poll::Pending, |interruption| Poll::Ready(Err(interruption)))
        })
        .await
    }
}
