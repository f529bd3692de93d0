//! Lets a run commit to its journal, through whichever driver its flock has.

use std::sync::Weak;

use futures_util::future::BoxFuture;

use super::Runtime;
use crate::agent::journal::JournalStore;
use crate::store::{Change, Receipt, Spending};
use crate::{CorrelationId, Error, Result};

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
}
