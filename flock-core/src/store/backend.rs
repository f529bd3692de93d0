//! The trait that a durable store implements, and the rows that it keeps.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::shared::SharedBackend;
use crate::BoxError;

/// Keeps rows for a flock: two tables that only grow, and the *work* that is pending, by key.
///
/// A backend need not understand the rows. Any number of processes may read, and one at a time leads and writes.
/// [`check_store`](crate::testing::check_store) tests an implementation, and [`MemoryBackend`](super::MemoryBackend)
/// is a short one to read. No text in a row holds the character NUL.
pub trait Backend: Send + Sync + 'static {
    /// Makes this handle the leader, and returns the pending work. If another handle leads, this may fail, wait or take
    /// over. After a takeover, the old leader's writes must fail with [`Deposed`].
    fn lead(&self) -> impl Future<Output = Result<Vec<Work>, BoxError>> + Send;

    /// Stops leading, so that another handle can lead. It must not block.
    fn resign(&self);

    /// Commits a batch atomically, and makes it durable before returning. Calls never overlap.
    fn write(&self, batch: Batch) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// The number of the last batch that was committed. The flock asks after a failed write, to learn whether that was
    /// committed anyway. Once this has answered, the failed write must no longer be able to commit.
    fn last_batch(&self) -> impl Future<Output = Result<i64, BoxError>> + Send;

    /// The rows that pass the filter, in the order of their positions or its reverse.
    fn select(&self, table: Table, filter: Filter) -> impl Future<Output = Result<Vec<Row>, BoxError>> + Send;

    /// All pending work. If other boards share these tables, their work has the key [`Work::OF_ANOTHER_BOARD`].
    fn work(&self) -> impl Future<Output = Result<Vec<Work>, BoxError>> + Send;

    /// Removes this board's rows of these cascades from both tables. Only the leader calls it, and never during a
    /// write.
    fn remove(&self, cascades: Vec<String>) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// The extension for several writers, if this backend has it.
    #[doc(hidden)]
    fn shared(&self) -> Option<&dyn SharedBackend> {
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
    /// Assigned by the backend when it writes the row, and higher than that of every earlier row in the table.
    pub position: i64,
    /// The id of the artifact, or of what the record is about.
    pub id: String,
    /// The type of the artifact, or the kind of record.
    pub kind: String,
    /// The agent that produced the artifact, or that the record is about.
    pub agent: String,
    /// The correlation id of the cascade that the row belongs to.
    pub cascade: String,
    /// When the artifact was created or the event happened, in microseconds since the Unix epoch.
    pub at: i64,
    /// The flock's own data about the row, as JSON.
    pub header: String,
    /// The program's value, as JSON.
    pub payload: String,
}

/// One piece of unfinished work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// Identifies the work. It has at most 64 bytes.
    pub key: String,
    /// The description of the work, as JSON.
    pub data: String,
}

impl Work {
    /// The key that [`Backend::work`] returns, instead of the real one, for another board's work.
    pub const OF_ANOTHER_BOARD: &str = "another board";
}

/// What one [`Backend::write`] commits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Batch {
    /// Identifies the batch to [`Backend::last_batch`]. Numbers do not come in order.
    pub number: i64,
    /// The rows to append to [`Table::Artifacts`].
    pub artifacts: Vec<Row>,
    /// The rows to append to [`Table::Records`].
    pub records: Vec<Row>,
    /// The work to add. It replaces any work with the same key.
    pub new_work: Vec<Work>,
    /// The keys of work to remove, if it is there. None of them is in `new_work`.
    pub done_work: Vec<String>,
}

/// Which rows to read. A row must meet every condition, and an empty list allows any value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// The allowed values of [`Row::id`]. Index artifacts by it.
    pub ids: Vec<String>,
    /// The allowed values of [`Row::kind`].
    pub kinds: Vec<String>,
    /// The allowed values of [`Row::agent`].
    pub agents: Vec<String>,
    /// The allowed values of [`Row::cascade`]. Index both tables by it.
    pub cascades: Vec<String>,
    /// The allowed range of [`Row::at`].
    pub times: std::ops::Range<i64>,
    /// The allowed range of [`Row::position`].
    pub positions: std::ops::Range<i64>,
    /// Whether the highest position comes first.
    pub newest_first: bool,
    /// The most rows to return.
    pub limit: usize,
    /// Only for a backend whose tables several boards share. If set, no row of another board passes. Otherwise
    /// another board's row passes unless this board has the same artifact id, or the same cascade from `cascades`.
    pub own_board: bool,
    /// The allowed endings of [`Row::id`], which all have the same number of characters. The flock tests the rows
    /// again, so a backend that passes over this condition is only slower.
    pub id_endings: Vec<String>,
    /// The same for [`Row::cascade`].
    pub cascade_endings: Vec<String>,
    /// Whether [`Row::payload`] is needed. If not, a backend may leave it empty.
    pub needs_payload: bool,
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
            && has_ending(&row.id, &self.id_endings)
            && has_ending(&row.cascade, &self.cascade_endings)
    }
}

/// An empty list allows every id.
pub(super) fn has_ending(id: &str, endings: &[String]) -> bool {
    endings.is_empty() || endings.iter().any(|ending| id.ends_with(ending))
}

/// Every row, oldest first.
impl Default for Filter {
    fn default() -> Self {
        Self {
            ids: Vec::new(),
            kinds: Vec::new(),
            agents: Vec::new(),
            cascades: Vec::new(),
            times: 0..i64::MAX,
            positions: 0..i64::MAX,
            newest_first: false,
            limit: u32::MAX as usize,
            own_board: false,
            id_endings: Vec::new(),
            cascade_endings: Vec::new(),
            needs_payload: true,
        }
    }
}

pub(super) type BackendFuture<'a, T> = BoxFuture<'a, Result<T, BoxError>>;

/// [`Backend`] with boxed futures, so that it can be a trait object.
pub(super) trait DynBackend: Send + Sync {
    fn lead(&self) -> BackendFuture<'_, Vec<Work>>;
    fn resign(&self);
    fn write(&self, batch: Batch) -> BackendFuture<'_, ()>;
    fn last_batch(&self) -> BackendFuture<'_, i64>;
    fn select(&self, table: Table, filter: Filter) -> BackendFuture<'_, Vec<Row>>;
    fn work(&self) -> BackendFuture<'_, Vec<Work>>;
    fn remove(&self, cascades: Vec<String>) -> BackendFuture<'_, ()>;
    fn shared(&self) -> Option<&dyn SharedBackend>;
}

impl<B: Backend> DynBackend for B {
    fn lead(&self) -> BackendFuture<'_, Vec<Work>> {
        Box::pin(Backend::lead(self))
    }

    fn resign(&self) {
        Backend::resign(self);
    }

    fn write(&self, batch: Batch) -> BackendFuture<'_, ()> {
        Box::pin(Backend::write(self, batch))
    }

    fn last_batch(&self) -> BackendFuture<'_, i64> {
        Box::pin(Backend::last_batch(self))
    }

    fn select(&self, table: Table, filter: Filter) -> BackendFuture<'_, Vec<Row>> {
        Box::pin(Backend::select(self, table, filter))
    }

    fn work(&self) -> BackendFuture<'_, Vec<Work>> {
        Box::pin(Backend::work(self))
    }

    fn remove(&self, cascades: Vec<String>) -> BackendFuture<'_, ()> {
        Box::pin(Backend::remove(self, cascades))
    }

    fn shared(&self) -> Option<&dyn SharedBackend> {
        Backend::shared(self)
    }
}
