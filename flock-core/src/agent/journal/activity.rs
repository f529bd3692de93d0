//! Notices when a run can do nothing but wait for people or inner workflows.
//!
//! A run is suspended by dropping its future. It may ask while it also has a step or a call in flight, as with `join!`,
//! and to drop that would repeat its effect later. So a question only registers itself, and the run is suspended once
//! nothing is in flight.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Journal;
use super::answer_order::HeldAnswers;
use super::suspension::Wait;
use crate::Error;

thread_local! {
    /// How often this thread has polled a question that waits. It tells a step that one is inside it.
    static WAITS_POLLED: Cell<u64> = const { Cell::new(0) };
}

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
    in_flight: usize,
    /// How many results of calls are being read. An earlier one may be among them, so no answer is released.
    reading: usize,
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

struct InFlight<'a>(&'a Activity);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.in_flight -= 1;
        if !state.waits.is_empty() || state.failure.is_some() {
            self.0.waker.wake();
        }
    }
}

struct Reading<'a>(&'a Activity);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.0.state.lock().reading -= 1;
        self.0.waker.wake();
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
    /// Keeps the run from being suspended until `work` is done, or waits for a person itself.
    pub(super) async fn in_flight<T>(&self, work: impl Future<Output = T>) -> T {
        self.state.lock().in_flight += 1;
        let mut in_flight = Some(InFlight(self));
        let mut work = pin!(work);
        poll_fn(|context| {
            let before = WAITS_POLLED.get();
            let poll = work.as_mut().poll(context);
            in_flight.take_if(|_| WAITS_POLLED.get() != before);
            poll
        })
        .await
    }

    /// Like [`in_flight`](Self::in_flight), for the read of a result that then waits for its turn.
    pub(super) async fn reading<T>(&self, work: impl Future<Output = T>) -> T {
        self.state.lock().reading += 1;
        let _reading = Reading(self);
        self.in_flight(work).await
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

    pub(super) fn wake_run(&self) {
        self.waker.wake();
    }

    async fn block(&self) {
        self.wake_run();
        let mut ended = pin!(self.until_ended());
        poll_fn(|context| {
            WAITS_POLLED.set(WAITS_POLLED.get() + 1);
            ended.as_mut().poll(context)
        })
        .await;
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
            if self.activity.state.lock().reading == 0 && self.activity.held_answers.release_earliest() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            self.activity.take_interruption().map_or(Poll::Pending, |interruption| Poll::Ready(Err(interruption)))
        })
        .await
    }
}
