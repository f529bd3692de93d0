//! The contract of a durable store.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::shared::Shared;
use crate::BoxError;

/// Keeps rows for a flock: two tables that only grow, and the *work* that is pending, by key.
///
/// It need not understand them. Any number of processes may read, and one at a time leads and writes.
/// [`check_store`](crate::testing::check_store) tests an implementation, and [`MemoryBackend`](super::MemoryBackend)
/// is a short one to read. No text in a row holds the character NUL.
pub trait Backend: Send + Sync + 'static {
    /// Makes this the leader, and gives its pending work. If another leads, this may fail, wait or take over; from
    /// then on, the other's writes must fail with [`Deposed`].
    fn lead(&self) -> impl Future<Output = Result<Vec<Work>, BoxError>> + Send;

    /// Stops leading, so that another can. It must not wait.
    fn resign(&self);

    /// Commits a batch whole or not at all, and durably by the time that it returns. There is one call at a time.
    fn write(&self, batch: Batch) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// The number of the last batch that was committed. It is asked after a write has failed, which must not be able to
    /// land once this has answered.
    fn last_batch(&self) -> impl Future<Output = Result<i64, BoxError>> + Send;

    /// The rows that pass the filter, in the order of their positions or its reverse.
    fn select(&self, table: Table, filter: Filter) -> impl Future<Output = Result<Vec<Row>, BoxError>> + Send;

    /// All pending work. If other boards share these tables, theirs comes with the key [`Work::OF_ANOTHER_BOARD`].
    fn work(&self) -> impl Future<Output = Result<Vec<Work>, BoxError>> + Send;

    /// Removes this board's rows of these cascades from both tables. Only the leader calls it, and never during a write.
    fn remove(&self, cascades: Vec<String>) -> impl Future<Output = Result<(), BoxError>> + Send;

    #[doc(hidden)]
    fn shared(&self) -> Option<&dyn Shared> {
        None
    }
}

/// Another process has taken over, and this one can no longer commit.
#[derive(Clone, Copy, Debug, Default, thiserror::Error)]
#[error("another process has taken over this store")]
pub struct Deposed;

/// One of the two tables of a [`Backend`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// One row for each artifact, whose id is unique on its board.
    Artifacts,
    /// Runs, expiries, cancellations and state.
    Records,
}

/// A row of either table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Set by the backend when it writes the row: above that of every earlier one in the table.
    pub position: i64,
    /// Of the artifact, or of what the record is about.
    pub id: String,
    /// The type of the artifact, or the kind of record.
    pub kind: String,
    /// The agent that made it.
    pub agent: String,
    /// Its correlation id.
    pub cascade: String,
    /// Microseconds since the Unix epoch.
    pub at: i64,
    /// JSON that the flock needs.
    pub header: String,
    /// JSON that the program gave.
    pub payload: String,
}

/// One piece of unfinished work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// At most 64 bytes.
    pub key: String,
    /// JSON.
    pub data: String,
}

impl Work {
    /// Takes the place of the key in what [`Backend::work`] gives of another board.
    pub const OF_ANOTHER_BOARD: &str = "another board";
}

/// What one [`Backend::write`] commits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Batch {
    /// For [`Backend::last_batch`].
    pub number: i64,
    /// To append to [`Table::Artifacts`].
    pub artifacts: Vec<Row>,
    /// To append to [`Table::Records`].
    pub records: Vec<Row>,
    /// To add, or to put in the place of work with the same key.
    pub new_work: Vec<Work>,
    /// The keys of work to remove, if it is there. None of them is in `new_work`.
    pub done_work: Vec<String>,
}

/// Which rows to read. A row must be among the values of each list that is not empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// For [`Row::id`]. Look artifacts up by it.
    pub ids: Vec<String>,
    /// For [`Row::kind`].
    pub kinds: Vec<String>,
    /// For [`Row::agent`].
    pub agents: Vec<String>,
    /// For [`Row::cascade`]. Look rows of both tables up by it.
    pub cascades: Vec<String>,
    /// For [`Row::at`].
    pub times: std::ops::Range<i64>,
    /// For [`Row::position`].
    pub positions: std::ops::Range<i64>,
    /// Whether the highest position comes first.
    pub newest_first: bool,
    /// The most rows to give.
    pub limit: usize,
    /// Only for a backend whose tables several boards share. If set, no row of another board passes. Otherwise
    /// those pass whose artifact id, or cascade in `cascades`, this board does not have itself.
    pub own_board: bool,
}

impl Filter {
    /// Whether a row passes, for a backend that filters by itself.
    pub fn admits(&self, row: &Row) -> bool {
        let lists = [
            (&self.ids, &row.id),
            (&self.kinds, &row.kind),
            (&self.agents, &row.agent),
            (&self.cascades, &row.cascade),
        ];
        self.times.contains(&row.at)
            && self.positions.contains(&row.position)
            && lists.iter().all(|(list, value)| list.is_empty() || list.contains(value))
    }
}

/// Every row, oldest first.
impl Default for Filter {
    fn default() -> Self {
        let (ids, kinds, agents, cascades) = Default::default();
        let (times, positions) = (0..i64::MAX, 0..i64::MAX);
        Self {
            ids,
            kinds,
            agents,
            cascades,
            times,
            positions,
            newest_first: false,
            limit: u32::MAX as usize,
            own_board: false,
        }
    }
}

pub(super) type Reply<'a, T> = BoxFuture<'a, Result<T, BoxError>>;

pub(super) trait DynBackend: Send + Sync {
    fn lead(&self) -> Reply<'_, Vec<Work>>;
    fn resign(&self);
    fn write(&self, batch: Batch) -> Reply<'_, ()>;
    fn last_batch(&self) -> Reply<'_, i64>;
    fn select(&self, table: Table, filter: Filter) -> Reply<'_, Vec<Row>>;
    fn work(&self) -> Reply<'_, Vec<Work>>;
    fn remove(&self, cascades: Vec<String>) -> Reply<'_, ()>;
    fn shared(&self) -> Option<&dyn Shared>;
}

impl<B: Backend> DynBackend for B {
    fn lead(&self) -> Reply<'_, Vec<Work>> {
        Box::pin(Backend::lead(self))
    }

    fn resign(&self) {
        Backend::resign(self);
    }

    fn write(&self, batch: Batch) -> Reply<'_, ()> {
        Box::pin(Backend::write(self, batch))
    }

    fn last_batch(&self) -> Reply<'_, i64> {
        Box::pin(Backend::last_batch(self))
    }

    fn select(&self, table: Table, filter: Filter) -> Reply<'_, Vec<Row>> {
        Box::pin(Backend::select(self, table, filter))
    }

    fn work(&self) -> Reply<'_, Vec<Work>> {
        Box::pin(Backend::work(self))
    }

    fn remove(&self, cascades: Vec<String>) -> Reply<'_, ()> {
        Box::pin(Backend::remove(self, cascades))
    }

    fn shared(&self) -> Option<&dyn Shared> {
        Backend::shared(self)
    }
}
