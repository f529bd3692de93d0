//! Takes a change to the store, and gives its receipt.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::{Caller, Locked, Runtime};
use crate::board::Ambiguity;
use crate::store::{Change, ChangeKind, Query, Receipt};
use crate::{AnyArtifact, Error, Result};

/// The store's answer to a change, which may be yet to come.
pub(crate) enum PendingReceipt {
    Ready(Receipt),
    Queued(oneshot::Receiver<Result<Receipt>>),
    /// A gate could not tell what this publish answers, so the store has not had it.
    Ambiguous(Box<(AnyArtifact, Ambiguity<AnyArtifact>)>),
}

impl PendingReceipt {
    pub(crate) async fn wait(self, runtime: &Arc<Runtime>) -> Result<Receipt> {
        match self {
            Self::Ready(receipt) => Ok(receipt),
            Self::Queued(answer) => answer.await.unwrap_or_else(|_| Err(runtime.closed_error())),
            Self::Ambiguous(refused) => {
                let (publish, ambiguity) = *refused;
                refuse_ambiguous(runtime, publish, ambiguity).boxed().await
            }
        }
    }
}

/// To publish an id again changes nothing, and so is no error.
async fn refuse_ambiguous(
    runtime: &Runtime,
    publish: AnyArtifact,
    ambiguity: Ambiguity<AnyArtifact>,
) -> Result<Receipt> {
    if let Some(existing) = runtime.store().artifacts(&Query::new().ids([publish.id()]).on_own_board()).await?.pop() {
        return Ok(Receipt::Duplicate(existing));
    }
    Err(Error::Ambiguous {
        agent: runtime.agents[ambiguity.agent].name().to_string(),
        type_name: publish.header().info.name,
        candidates: ambiguity.candidates.iter().map(|candidate| candidate.id().clone()).collect(),
    })
}

impl Runtime {
    /// Commits a change from outside, once the queue has room. It is borrowed so that the future stays small.
    pub(crate) async fn submit(self: &Arc<Self>, caller: Caller, change: &mut Change) -> Result<Receipt> {
        if self.matcher.has_second_step {
            // Boxed as a `dyn`, so that it is not compiled again for each type that is published.
            self.matcher.finish_matching(vec![&mut *change]).boxed().await;
        }
        let pending = self.with_room(caller, |locked| locked.submit(change.take())).await?;
        pending.wait(self).await
    }
}

impl Locked<'_> {
    /// Commits a change, or queues it. The caller has checked that there is room.
    pub(crate) fn submit(&mut self, change: Change) -> PendingReceipt {
        // A read-only flock writes nothing, whichever driver it has.
        if self.is_read_only() {
            return PendingReceipt::Ready(Receipt::Committed);
        }
        self.runtime.driver().submit(self, change)
    }

    /// Leaves a change to the writer, which commits it to a durable store.
    pub(crate) fn queue_for_writer(&mut self, change: Change) -> PendingReceipt {
        PendingReceipt::Queued(self.state.writer.push(self.runtime, change))
    }

    /// Takes the store's answer to a change. True if the driver must now apply the change.
    pub(super) fn take_receipt(&mut self, change: &Change, receipt: &Receipt) -> bool {
        // An import triggers nothing.
        if !matches!(receipt, Receipt::Committed) || matches!(change.kind, ChangeKind::Import(_)) {
            return false;
        }
        if let ChangeKind::Retry(retry) = &change.kind {
            self.state.reports.retract_failure(self.runtime.agents[retry.start.agent].name(), &retry.start);
        }
        true
    }
}
