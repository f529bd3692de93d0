//! Commits changes in groups to a durable store, and applies them in the same order.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::{Backoff, Locked, Runtime};
use crate::base::causes::{panic_message, with_causes};
use crate::store::{Change, ChangeKind, Deposed, Durable, Receipt};
use crate::{BoxError, Error, Result};

const MAX_GROUP: usize = 4096;

/// `None` once the caller has had an error.
type Reply = Option<oneshot::Sender<Result<Receipt>>>;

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
        self.queue.push_back((change, Some(reply)));
        self.task.get_or_insert_with(|| runtime.tokio.spawn(write(runtime.clone())).abort_handle());
        answer
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

/// A run of failures.
struct Outage {
    since: Instant,
    failures: u32,
}

async fn write(runtime: Arc<Runtime>) {
    let Some(store) = runtime.store().durable() else { return };
    let mut outage = None;
    while let Some((changes, mut replies)) = runtime.locked(|locked| locked.next_group()) {
        let commit = async { runtime.driver().commit(&runtime, store, &changes).await };
        let receipts = match guarded(commit).await {
            Ok(receipts) => Some(receipts),
            Err(error) => {
                let outage = outage.get_or_insert_with(|| Outage { since: Instant::now(), failures: 0 });
                recover(&runtime, store, error, outage, (&changes, &mut replies)).await
            }
        };
        outage.take_if(|_| receipts.is_some());
        runtime.locked(|locked| locked.end_group(changes, replies, receipts));
    }
}

/// Finds out whether the group has landed after all, as when only the store's answer was lost. Meanwhile it refuses
/// whoever waits, and in the end it halts the flock.
async fn recover(
    runtime: &Arc<Runtime>,
    store: &Durable,
    mut error: BoxError,
    outage: &mut Outage,
    (changes, replies): (&[Change], &mut [Reply]),
) -> Option<Vec<Receipt>> {
    loop {
        let message = with_causes(&*error);
        tracing::error!(error = message, "the store failed to commit");
        let is_hopeless =
            runtime.driver().halts_on_outage() && outage.since.elapsed() >= runtime.settings.store_timeout;
        if error.is::<Deposed>() || is_hopeless {
            runtime.halt(format!("the store failed: {message}"));
            return None;
        }
        let settled = guarded(store.settle()).await;
        if let Ok(Some(receipts)) = settled {
            return Some(receipts);
        }
        let refuse = |change: &Change, reply: &mut Reply| {
            if let Some(reply) = reply.take_if(|_| change.has_caller()) {
                _ = reply.send(Err(Error::Store(message.as_str().into())));
            }
        };
        changes.iter().zip(&mut *replies).for_each(|(change, reply)| refuse(change, reply));
        if settled.is_err() {
            runtime.locked(|locked| {
                let queue = &mut locked.state.writer.queue;
                queue.iter_mut().for_each(|(change, reply)| refuse(change, reply));
                queue.retain(|(change, _)| !change.has_caller());
            });
        }
        outage.failures += 1;
        tokio::time::sleep(Backoff::STORE.after(outage.failures)).await;
        error = settled.err()?;
    }
}

async fn guarded<T>(call: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    let outcome = AssertUnwindSafe(call).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic)).into()))
}

impl Locked<'_> {
    fn next_group(&mut self) -> Option<(Vec<Change>, Vec<Reply>)> {
        let mut changes = Vec::new();
        let mut replies = Vec::new();
        while changes.len() < MAX_GROUP
            && let Some((mut change, reply)) = self.state.writer.queue.pop_front()
        {
            if !self.runtime.driver().prepare(self, &mut change) {
                continue;
            }
            let is_cancellation = matches!(change.kind, ChangeKind::Cancel(_));
            changes.push(change);
            replies.push(reply);
            // The runs that a cancellation aborts must be known before the next change is taken.
            if is_cancellation {
                break;
            }
        }
        self.state.writer.committing = changes.len();
        if changes.is_empty() {
            self.state.writer.task = None;
            return None;
        }
        Some((changes, replies))
    }

    /// `None` if the group has not landed.
    fn end_group(&mut self, changes: Vec<Change>, replies: Vec<Reply>, receipts: Option<Vec<Receipt>>) {
        if std::mem::take(&mut self.state.writer.committing) == 0 {
            // The flock was closed meanwhile.
            return;
        }
        let group = changes.into_iter().zip(replies);
        let Some(receipts) = receipts else {
            // Work that is done has nobody to tell, and must not be lost.
            return group
                .rev()
                .filter(|(change, _)| !change.has_caller())
                .for_each(|it| self.state.writer.queue.push_front(it));
        };
        for ((change, reply), receipt) in group.zip(receipts) {
            self.on_receipt(change, &receipt);
            _ = reply.map(|reply| reply.send(Ok(receipt)));
        }
    }
}
