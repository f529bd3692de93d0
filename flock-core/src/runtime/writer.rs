//! Commits changes in groups to a store that has to wait, and applies them in the same order.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::{Backoff, Locked, Runtime};
use crate::error::with_causes;
use crate::report::panic_message;
use crate::store::{Change, ChangeKind, Receipt};
use crate::{Error, Result};

const MAX_GROUP: usize = 4096;
const STORE_BACKOFF: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };

type Reply = oneshot::Sender<Result<Receipt>>;

#[derive(Default)]
pub(super) struct Writer {
    queue: VecDeque<(Change, Reply)>,
    committing: usize,
    /// It runs only while there is something to commit.
    task: Option<AbortHandle>,
}

impl Writer {
    pub(super) fn in_flight(&self) -> usize {
        self.queue.len() + self.committing
    }

    pub(super) fn push(&mut self, runtime: &Arc<Runtime>, change: Change) -> oneshot::Receiver<Result<Receipt>> {
        let (reply, answer) = oneshot::channel();
        self.queue.push_back((change, reply));
        self.task.get_or_insert_with(|| runtime.tokio.spawn(write(runtime.clone())).abort_handle());
        answer
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

async fn write(runtime: Arc<Runtime>) {
    let mut failures = 0;
    while let Some((changes, replies)) = runtime.locked(|locked| locked.next_group()) {
        let outcome = commit(&runtime, &changes).await;
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let must_retry = runtime.locked(|locked| locked.end_group(changes, replies, outcome));
        if must_retry {
            tokio::time::sleep(STORE_BACKOFF.after(failures)).await;
        }
    }
}

async fn commit(runtime: &Runtime, changes: &[Change]) -> Result<Vec<Receipt>, String> {
    let outcome = match AssertUnwindSafe(runtime.settings.store.commit(changes)).catch_unwind().await {
        Ok(Ok(receipts)) if receipts.len() == changes.len() => Ok(receipts),
        Ok(Ok(receipts)) => Err(format!("it gave {} receipts for {} changes", receipts.len(), changes.len())),
        Ok(Err(error)) => Err(with_causes(&*error)),
        Err(panic) => Err(format!("it panicked: {}", panic_message(&*panic))),
    };
    outcome.inspect_err(|error| tracing::error!(error, "the store failed to commit"))
}

impl Locked<'_> {
    fn next_group(&mut self) -> Option<(Vec<Change>, Vec<Reply>)> {
        let (writer, mut changes, mut replies) = (&mut self.state.writer, Vec::<Change>::new(), Vec::new());
        // A cancellation ends its group, so that the runs that it aborts are known before the next is taken.
        while changes.len() < MAX_GROUP
            && changes.last().is_none_or(|last| last.cancelled().is_none())
            && let Some((change, reply)) = writer.queue.pop_front()
        {
            if !matches!(change.kind, ChangeKind::Finish(key, _) if self.state.scheduler.get(key).is_none()) {
                changes.push(change);
                replies.push(reply);
            }
        }
        writer.committing = changes.len();
        if changes.is_empty() {
            writer.task = None;
            return None;
        }
        Some((changes, replies))
    }

    /// True if some changes went back into the queue.
    fn end_group(&mut self, changes: Vec<Change>, replies: Vec<Reply>, outcome: Result<Vec<Receipt>, String>) -> bool {
        if std::mem::take(&mut self.state.writer.committing) == 0 {
            // The flock was closed meanwhile.
            return false;
        }
        let group = changes.into_iter().zip(replies);
        let mut must_retry = false;
        match outcome {
            Ok(receipts) => {
                for ((change, reply), receipt) in group.zip(receipts) {
                    self.apply(change, &receipt);
                    _ = reply.send(Ok(receipt));
                }
            }
            // A caller can be told no. Work that is done has nobody to tell, and must not be lost.
            Err(error) => {
                for (change, reply) in group.rev() {
                    if matches!(change.kind, ChangeKind::Publish { .. } | ChangeKind::Cancel(_)) {
                        _ = reply.send(Err(Error::Store(error.as_str().into())));
                    } else {
                        self.state.writer.queue.push_front((change, reply));
                        must_retry = true;
                    }
                }
            }
        }
        must_retry
    }
}
