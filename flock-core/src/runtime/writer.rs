//! Group commit: one task commits the queued changes to a durable store, many at a time, and applies them in order.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::{Backoff, Locked, Runtime};
use crate::base::causes::{panic_message, with_causes};
use crate::base::unwind::catch_panics;
use crate::store::{Change, ChangeKind, Deposed, DurableStore, Receipt};
use crate::{BoxError, Error, Result};

const MAX_GROUP_SIZE: usize = 4096;

/// Where the receipt of a change goes. `None` once the caller has been sent an error.
type ReceiptSender = Option<oneshot::Sender<Result<Receipt>>>;

#[derive(Default)]
pub(super) struct Writer {
    queue: VecDeque<(Change, ReceiptSender)>,
    /// The size of the group that the task is committing.
    committing: usize,
    /// The task runs only while there is something to commit.
    task: Option<AbortHandle>,
    /// When the latest commit ended. `None` if it failed.
    pub(super) last_success: Option<Instant>,
}

impl Writer {
    pub(super) fn in_flight(&self) -> usize {
        self.queue.len() + self.committing
    }

    pub(super) fn push(&mut self, runtime: &Arc<Runtime>, change: Change) -> oneshot::Receiver<Result<Receipt>> {
        let (sender, receiver) = oneshot::channel();
        self.queue.push_back((change, Some(sender)));
        self.task.get_or_insert_with(|| runtime.tokio.spawn(commit_queued(runtime.clone())).abort_handle());
        receiver
    }

    /// Takes out every queued change that has a caller, and tells that caller of the store's error.
    fn fail_queued_callers(&mut self, message: &str) {
        for (change, sender) in &mut self.queue {
            fail_caller(change, sender, message);
        }
        self.queue.retain(|(change, _)| !change.has_caller());
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

/// The changes that go into one commit.
#[derive(Default)]
struct CommitGroup {
    changes: Vec<Change>,
    /// One for each change.
    senders: Vec<ReceiptSender>,
}

/// The store's failures since its last successful commit.
struct Outage {
    since: Instant,
    failures: u32,
}

async fn commit_queued(runtime: Arc<Runtime>) {
    let Some(store) = runtime.store().durable() else { return };
    let mut outage = None;
    while let Some(mut group) = runtime.locked(|locked| locked.next_group()) {
        let commit = async { runtime.driver().commit(&runtime, store, &group.changes).await };
        let receipts = match catch_store_panic(commit).await {
            Ok(receipts) => Some(receipts),
            Err(error) => {
                runtime.locked(|locked| locked.state.writer.last_success = None);
                let outage = outage.get_or_insert_with(|| Outage { since: Instant::now(), failures: 0 });
                recover(&runtime, store, error, outage, &mut group).await
            }
        };
        if receipts.is_some() {
            outage = None;
        }
        runtime.locked(|locked| locked.end_group(group, receipts));
    }
}

/// After a failed commit, asks the store until it says whether the group was committed all the same, as when only the
/// store's answer was lost. Gives the receipts if so.
///
/// Meanwhile the callers that wait get the error. The flock halts if another has taken over its store, or if the outage
/// outlasts `store_timeout` and the driver asks for that.
async fn recover(
    runtime: &Arc<Runtime>,
    store: &DurableStore,
    mut error: BoxError,
    outage: &mut Outage,
    group: &mut CommitGroup,
) -> Option<Vec<Receipt>> {
    loop {
        let message = with_causes(&*error);
        tracing::error!(error = message, "the store failed to commit");
        let has_timed_out =
            runtime.driver().halts_on_outage() && outage.since.elapsed() >= runtime.settings.store_timeout;
        if error.is::<Deposed>() || has_timed_out {
            runtime.halt(format!("the store failed: {message}"));
            return None;
        }
        let next_error = match catch_store_panic(store.resolve_in_doubt()).await {
            Ok(Some(receipts)) => return Some(receipts),
            Ok(None) => None,
            Err(error) => Some(error),
        };
        for (change, sender) in group.changes.iter().zip(&mut group.senders) {
            fail_caller(change, sender, &message);
        }
        // The store is still down, so the callers behind this group would wait in vain.
        if next_error.is_some() {
            runtime.locked(|locked| locked.state.writer.fail_queued_callers(&message));
        }
        outage.failures += 1;
        tokio::time::sleep(Backoff::STORE.after(outage.failures)).await;
        match next_error {
            Some(next_error) => error = next_error,
            // The store has answered that the group was not committed.
            None => return None,
        }
    }
}

fn fail_caller(change: &Change, sender: &mut ReceiptSender, message: &str) {
    if change.has_caller()
        && let Some(sender) = sender.take()
    {
        _ = sender.send(Err(Error::Store(message.into())));
    }
}

async fn catch_store_panic<T>(call: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    let outcome = catch_panics(call).await;
    outcome.unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic)).into()))
}

impl Locked<'_> {
    /// With `None`, the writer's task must end.
    fn next_group(&mut self) -> Option<CommitGroup> {
        let mut group = CommitGroup::default();
        let mut closed_questions = HashSet::default();
        while group.changes.len() < MAX_GROUP_SIZE
            && let Some((mut change, sender)) = self.state.writer.queue.pop_front()
        {
            // Whether the first closing of a question has counted must be known before the second is taken.
            if change.closed_question().is_some_and(|question| !closed_questions.insert(question.clone())) {
                self.state.writer.queue.push_front((change, sender));
                break;
            }
            if !self.runtime.driver().prepare(self, &mut change) {
                if let Some(question) = change.closed_question() {
                    closed_questions.remove(question);
                }
                if let Some(sender) = sender {
                    _ = sender.send(Ok(Receipt::Stale));
                }
                continue;
            }
            let is_cancellation = matches!(change.kind, ChangeKind::Cancel(_));
            group.changes.push(change);
            group.senders.push(sender);
            // The runs that a cancellation aborts must be known before the next change is taken.
            if is_cancellation {
                break;
            }
        }
        self.state.writer.committing = group.changes.len();
        if group.changes.is_empty() {
            self.state.writer.task = None;
            return None;
        }
        Some(group)
    }

    /// Applies a group, and answers its callers. `receipts` is `None` if the group was not committed.
    fn end_group(&mut self, group: CommitGroup, receipts: Option<Vec<Receipt>>) {
        if std::mem::take(&mut self.state.writer.committing) == 0 {
            // The flock was closed meanwhile, which has reset the writer.
            return;
        }
        let changes = group.changes.into_iter().zip(group.senders);
        let Some(receipts) = receipts else {
            // A change without a caller, such as the end of a run, has nobody to submit it again. It keeps its place.
            for queued in changes.rev().filter(|(change, _)| !change.has_caller()) {
                self.state.writer.queue.push_front(queued);
            }
            return;
        };
        // A group of nothing but duplicates has not been written.
        if receipts.iter().any(|receipt| matches!(receipt, Receipt::Committed)) {
            self.state.writer.last_success = Some(Instant::now());
        }
        for ((change, sender), receipt) in changes.zip(receipts) {
            if self.take_receipt(&change, &receipt) {
                self.runtime.driver().apply(self, change);
            }
            if let Some(sender) = sender {
                _ = sender.send(Ok(receipt));
            }
        }
    }
}
