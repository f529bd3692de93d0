//! Waiting for a cascade, cancelling one, and pausing or ending the flock.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::Runtime;
use super::state::Phase;
use crate::{CorrelationId, Error, Report, Result};

/// The callers that wait for each cascade to settle. To drop a sender wakes its caller.
pub(crate) type Watchers = HashMap<CorrelationId, Vec<oneshot::Sender<()>>>;

/// Adds a watcher, and forgets those of the cascade that have given up.
pub(crate) fn watch(watchers: &mut Watchers, cascade: &CorrelationId) -> oneshot::Receiver<()> {
    let (sender, receiver) = oneshot::channel();
    let senders = watchers.entry(cascade.clone()).or_default();
    senders.retain(|sender| !sender.is_closed());
    senders.push(sender);
    receiver
}

/// The work that is in no store, and so ends with this process.
#[derive(Default, PartialEq)]
struct UnsavedWork {
    runs: usize,
    has_waiting_inputs: bool,
    deliveries: usize,
    hook_calls: usize,
}

impl Runtime {
    /// Waits until only a publish could move the cascade, and reports on it from memory and from the store.
    pub(crate) async fn wait_for_cascade(self: &Arc<Self>, cascade: &CorrelationId) -> Report {
        let mut report = self.driver().wait_until_settled(self, cascade).await;
        if self.locked(|locked| locked.is_closed())
            && self.driver().unfinished(self, cascade, None).await.is_ok_and(|left| left.active_runs > 0)
        {
            report.halted.get_or_insert_with(|| "it was shut down before the cascade had settled".to_owned());
        }
        self.add_history(&mut report, cascade).await;
        report
    }

    /// False if the cascade has nothing unfinished.
    pub(crate) async fn cancel(self: &Arc<Self>, cascade: &CorrelationId) -> Result<bool> {
        // A shutdown waits for its runs, and to cancel them is a way to end that wait.
        self.locked(|locked| if locked.state.phase == Phase::Closing { Ok(()) } else { locked.check_open() })?;
        self.driver().cancel(self, cascade).await
    }

    /// For a flock that has not started.
    pub(crate) fn make_read_only(self: &Arc<Self>) {
        self.locked(|locked| locked.state.phase = Phase::ReadOnly);
    }

    pub(crate) fn pause(self: &Arc<Self>) {
        // A shutdown in memory would lose the queued runs.
        let is_durable = self.store().durable().is_some();
        self.locked(|locked| locked.state.is_paused |= is_durable || locked.state.phase == Phase::Open);
    }

    pub(crate) fn resume(self: &Arc<Self>) {
        self.locked(|locked| locked.state.is_paused &= locked.state.phase != Phase::Open);
        self.idle_notify.notify_waiters();
    }

    /// Refuses outside publishes from now on, and takes on no new work.
    pub(crate) async fn begin_shutdown(self: &Arc<Self>) {
        self.locked(|locked| {
            if locked.state.phase == Phase::Open {
                locked.state.phase = Phase::Closing;
                // Only a durable store can leave the queued runs to the next flock.
                locked.state.is_paused &= self.store().durable().is_some();
                locked.state.outbox.look_again();
            }
        });
        self.idle_notify.notify_waiters();
        self.driver().stop_taking_work(self).await;
    }

    /// Ends a shutdown whose time is up: drops the executing runs, and reports on what is left. It waits for the store
    /// for at most `patience`.
    pub(crate) async fn interrupt(self: &Arc<Self>, patience: Duration) -> Report {
        self.locked(|locked| locked.state.is_paused = true);
        let interrupt_and_look = async {
            self.driver().interrupt_runs(self).await;
            self.driver().activity(self, None).await
        };
        let waiting = match tokio::time::timeout(patience, interrupt_and_look).await {
            Ok(Ok((_, waiting))) => waiting,
            Ok(Err(_)) | Err(_) => Vec::new(),
        };
        self.with_leftovers(Report { waiting, ..self.locked(|locked| locked.take_report()) })
    }

    /// Adds what a flock that counts as idle has not done.
    pub(crate) fn with_leftovers(self: &Arc<Self>, mut report: Report) -> Report {
        self.locked(|locked| {
            if locked.is_paused() {
                report.unfinished_runs = locked.state.local.unfinished_runs();
            }
            report.undelivered = locked.state.outbox.undelivered();
        });
        report
    }

    /// Logs the work that would be lost if the flock closed now.
    pub(crate) fn warn_of_unsaved_work(self: &Arc<Self>) {
        let unsaved = self.locked(|locked| {
            let hook_calls = locked.state.hooks.backlog();
            if self.store().durable().is_some() || locked.is_closed() {
                return UnsavedWork { hook_calls, ..UnsavedWork::default() };
            }
            UnsavedWork {
                runs: locked.state.local.unfinished_runs(),
                has_waiting_inputs: locked.state.local.has_waiting_inputs(),
                deliveries: locked.state.outbox.undelivered(),
                hook_calls,
            }
        });
        if unsaved != UnsavedWork::default() {
            let UnsavedWork { runs, has_waiting_inputs, deliveries, hook_calls } = unsaved;
            tracing::warn!(
                runs,
                has_waiting_inputs,
                deliveries,
                hook_calls,
                "a flock was dropped with unfinished work, which is lost; call `shutdown()` first"
            );
        }
    }

    /// Closes a flock that cannot go on. Its reports and errors then say `why`.
    pub(crate) fn halt(self: &Arc<Self>, why: String) {
        self.locked(|locked| locked.state.halted = Some(why));
        self.close();
    }

    /// Ends every task. False if that has been done before.
    pub(crate) fn close(self: &Arc<Self>) -> bool {
        let was_closed = self.locked(|locked| {
            let was_closed = locked.is_closed();
            locked.state.phase = Phase::Closed;
            self.driver().abort_work(locked);
            locked.state.writer.stop();
            locked.state.hooks.stop();
            locked.state.outbox.stop();
            locked.state.events.close();
            was_closed
        });
        if let Some(store) = self.store().durable() {
            store.resign();
        }
        self.driver().disconnect();
        !was_closed
    }

    /// Why the flock takes nothing more.
    pub(crate) fn closed_error(self: &Arc<Self>) -> Error {
        self.locked(|locked| locked.check_open().err().unwrap_or(Error::ShutDown))
    }
}
