//! Lets a run commit to its journal, through whichever driver its flock has.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;

use super::Runtime;
use crate::agent::journal::JournalStore;
use crate::store::{Change, ChangeKind, PublishDetails, Receipt, Spending};
use crate::{AnyArtifact, CorrelationId, Error, Result};

impl JournalStore for Weak<Runtime> {
    fn commit(&self, change: Change) -> BoxFuture<'static, Result<Receipt>> {
        // A run never waits for room, and goes on while its flock is closing.
        let submitted = self.upgrade().and_then(|runtime| {
            let receipt = runtime.locked(|locked| (!locked.is_closed()).then(|| locked.submit(change)))?;
            Some((runtime, receipt))
        });
        Box::pin(async move {
            let (runtime, receipt) = submitted.ok_or(Error::ShutDown)?;
            receipt.wait(&runtime).await
        })
    }

    fn unfinished_spending<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<Spending>> {
        Box::pin(async move {
            let runtime = self.upgrade().ok_or(Error::ShutDown)?;
            runtime.driver().unfinished_spending(&runtime, cascade).await
        })
    }

    fn run_call<'a>(&'a self, cascade: &'a CorrelationId, inputs: Vec<AnyArtifact>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let runtime = self.upgrade().ok_or(Error::ShutDown)?;
            // Only the flock that shows a prompt has a caller and no agents.
            if runtime.agents.is_empty() {
                return Err(Error::Unsupported("it calls a workflow first, and none runs to show a prompt".to_owned()));
            }
            let mut change = Change::for_no_gate(inputs, ChangeKind::Publish(PublishDetails::default()));
            runtime.matcher.match_inputs_of_calls(&mut change).await;
            let commit = self.commit(change);
            let _guard = CancelLeftovers { runtime: runtime.clone(), cascade: cascade.clone() };
            commit.await?;
            let report = runtime.wait_for_cascade(cascade).await;
            if let Some(reason) = report.halted {
                return Err(Error::Halted(reason));
            }
            // The caller reads a failure from the store. It is the cause of whatever waits.
            let has_failed = !report.failures.is_empty() || !report.withheld.is_empty();
            match report.waiting.first().filter(|_| !has_failed) {
                Some(waiting) => Err(Error::Unsupported(format!("`invoke` cannot wait, and {waiting}"))),
                None => Ok(()),
            }
        })
    }
}

/// Cancels whatever is left of an invoked run's call, which the board knows no caller of.
struct CancelLeftovers {
    runtime: Arc<Runtime>,
    cascade: CorrelationId,
}

impl Drop for CancelLeftovers {
    fn drop(&mut self) {
        let (runtime, cascade) = (self.runtime.clone(), self.cascade.clone());
        self.runtime.tokio.spawn(async move {
            // The writer keeps the order, so the call's inputs are on the board after this.
            _ = runtime.services.journals.commit(Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new())).await;
            _ = runtime.cancel(&cascade).await;
        });
    }
}
