//! Finds out whether a durable store works, also when the flock has nothing to commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Runtime;
use crate::store::{Change, ChangeKind, DurableStore, Filter, PublishDetails, Table};
use crate::{Error, Result};

/// A commit that has succeeded this recently stands for a trial one, so frequent checks cost a write a second at most.
const FRESH_FOR: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(3);
/// No work has this key, so to remove it is a write that changes nothing.
const UNUSED_KEY: &str = "health";

impl Runtime {
    /// Fails if the flock takes no publishes, or if its store cannot be read or written.
    pub(crate) async fn check_health(self: &Arc<Self>) -> Result<()> {
        self.locked(|locked| locked.check_open())?;
        let Some(store) = self.store().durable() else { return Ok(()) };
        let began_at = Instant::now();
        match timeout(TIMEOUT, self.try_store(store)).await {
            Ok(outcome) => outcome,
            // The trial is only waiting behind a backlog.
            Err(_) if self.last_good_commit().is_some_and(|commit| commit > began_at) => Ok(()),
            Err(_) => Err(Error::Store(format!("it has not answered in {TIMEOUT:?}").into())),
        }
    }

    async fn try_store(self: &Arc<Self>, store: &DurableStore) -> Result<()> {
        // Anybody may ask, so the store gets one question at a time.
        let _turn = self.health_lock.lock().await;
        // Before the write, which on a store that is down would begin the countdown to a halt.
        store.select(Table::Artifacts, Filter { newest_first: true, limit: 1, ..Filter::default() }).await?;
        if self.last_good_commit().is_some_and(|commit| commit.elapsed() < FRESH_FOR) {
            return Ok(());
        }
        // As a publish it is not tried again, and its caller gets the error.
        let kind = ChangeKind::Publish(PublishDetails::default());
        let change = Change::without_artifacts(kind, vec![(UNUSED_KEY.to_owned(), None)]);
        let commit = self.locked(|locked| locked.check_open().map(|()| locked.submit(change)))?;
        commit.wait(self).await.map(drop)
    }

    fn last_good_commit(self: &Arc<Self>) -> Option<Instant> {
        self.locked(|locked| locked.state.writer.last_success)
    }
}
