//! Where artifacts and the records of runs are kept.

mod change;
mod log;
mod memory;
mod query;

use futures_util::future::BoxFuture;

pub use self::change::{Change, History, Receipt, RunRecord};
pub(crate) use self::change::{ChangeKind, Notes, StateEntry};
pub use self::memory::MemoryStore;
pub use self::query::Query;
use crate::visibility::Reader;
use crate::{AnyArtifact, BoxError, CorrelationId};

/// Keeps what happens on a blackboard. A change reaches the board only after the store has committed it.
pub trait Store: Send + Sync + 'static {
    /// Commits `changes` in order, all or none, and gives one receipt for each.
    ///
    /// The flock makes one such call at a time, with whatever gathered during the last. After an error it refuses the
    /// publishes and cancellations among them, and tries the rest again.
    fn commit(&self, changes: &[Change]) -> impl Future<Output = Result<Vec<Receipt>, BoxError>> + Send;

    /// Commits without waiting or failing, which spares the flock a task switch. A store that can must always do
    /// so, and quickly: the board is locked meanwhile.
    fn commit_now(&self, change: &Change) -> Option<Receipt> {
        let _ = change;
        None
    }

    /// The artifacts that match, in the order of their commits.
    fn artifacts(&self, query: &Query) -> impl Future<Output = Result<Vec<AnyArtifact>, BoxError>> + Send;

    /// The runs, expiries and cancellation that count towards one cascade.
    fn history(&self, cascade: &CorrelationId) -> impl Future<Output = Result<History, BoxError>> + Send;

    /// Applies [`Retention`](crate::Retention) to what the store holds in memory, and says how many artifacts went.
    fn trim(&self, trim: &Trim<'_>) -> usize {
        let _ = trim;
        0
    }
}

/// What [`Retention`](crate::Retention) asks of a store. One that wraps a [`MemoryStore`] passes it on.
pub struct Trim<'a> {
    pub(crate) limit: usize,
    /// Worth a pass over all that earlier trims had to spare.
    pub(crate) thorough: bool,
    pub(crate) is_unfinished: &'a dyn Fn(&CorrelationId) -> bool,
}

pub(crate) trait DynStore: Send + Sync {
    fn commit<'a>(&'a self, changes: &'a [Change]) -> BoxFuture<'a, Result<Vec<Receipt>, BoxError>>;
    fn commit_now(&self, change: &Change) -> Option<Receipt>;
    fn artifacts<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, crate::Result<Vec<AnyArtifact>>>;
    fn history<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, crate::Result<History>>;
    fn trim(&self, trim: &Trim<'_>) -> usize;
}

impl dyn DynStore {
    /// The newest value of a key that `reader` may see.
    pub(crate) async fn entry(
        &self,
        id: &CorrelationId,
        key: &str,
        reader: &Reader,
    ) -> crate::Result<Option<StateEntry>> {
        let runs = self.history(id).await?.runs;
        let own = runs.iter().rev().filter(|run| run.correlation_id() == id);
        Ok(own.filter_map(|run| run.entry(key)).find(|entry| reader.sees(&entry.visibility)))
    }
}

impl<S: Store> DynStore for S {
    fn commit<'a>(&'a self, changes: &'a [Change]) -> BoxFuture<'a, Result<Vec<Receipt>, BoxError>> {
        Box::pin(Store::commit(self, changes))
    }

    fn commit_now(&self, change: &Change) -> Option<Receipt> {
        Store::commit_now(self, change)
    }

    fn artifacts<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, crate::Result<Vec<AnyArtifact>>> {
        Box::pin(async { Store::artifacts(self, query).await.map_err(crate::Error::Store) })
    }

    fn history<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, crate::Result<History>> {
        Box::pin(async { Store::history(self, cascade).await.map_err(crate::Error::Store) })
    }

    fn trim(&self, trim: &Trim<'_>) -> usize {
        Store::trim(self, trim)
    }
}
