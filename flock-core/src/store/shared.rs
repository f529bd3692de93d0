//! The extension of a backend that lets many processes write to it, with no leader. It is not stable API.

use super::Row;
use super::backend::BackendFuture;

/// Adds a lock for writers and a third table, whose entries can be updated and removed.
///
/// The entries are the unfinished work of flocks on Temporal. Each belongs to a task queue.
pub trait Shared: Send + Sync {
    /// The entries of `queue` that meet `search`, in the order of their positions.
    ///
    /// With a limit of 1 and no data, the search only tests for existence, and may return any one that meets it.
    fn find<'a>(&'a self, queue: &'a str, search: Search) -> BackendFuture<'a, Vec<Entry>>;

    /// The highest position of an artifact and that of a record, read at one moment. An empty table has 0.
    fn ends(&self) -> BackendFuture<'_, [i64; 2]>;

    /// Waits for the write lock, and begins a transaction. What is read while it is open still holds at its commit.
    fn turn(&self) -> BackendFuture<'_, Box<dyn WriteTurn<'_> + '_>>;
}

/// A transaction that holds the write lock. Dropping it releases the lock and writes nothing.
pub trait WriteTurn<'a>: Send {
    /// Applies `edit` atomically, with its entries in `queue`, and releases the lock.
    fn commit(self: Box<Self>, queue: &'a str, edit: Edit) -> BackendFuture<'a, ()>;
}

/// A row of the shared table.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Assigned by the backend, and higher than that of every earlier entry.
    pub position: i64,
    /// Identifies the entry within its queue.
    pub key: String,
    /// What the entry describes, such as an outbox message or a schedule.
    pub kind: String,
    /// The shard that the entry belongs to, if any.
    pub owner: String,
    /// The cascades that must not be pruned while the entry exists.
    pub cascades: Vec<String>,
    /// When the entry needs attention, in microseconds since the Unix epoch.
    pub due: i64,
    /// The content, whose format depends on the kind.
    pub data: String,
}

/// Selects entries. An entry must meet every condition, and an empty list or `None` allows any value.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The allowed values of [`Entry::key`].
    pub keys: Vec<String>,
    /// The allowed values of [`Entry::kind`].
    pub kinds: Vec<String>,
    /// The allowed values of [`Entry::owner`].
    pub owners: Vec<String>,
    /// [`Entry::cascades`] must contain at least one of these ids.
    pub cascades: Vec<String>,
    /// The exclusive lower bound of [`Entry::position`].
    pub after: Option<i64>,
    /// The inclusive upper bound of [`Entry::position`].
    pub up_to: Option<i64>,
    /// The inclusive upper bound of [`Entry::due`].
    pub due_by: Option<i64>,
    /// The most entries to return.
    pub limit: Option<usize>,
    /// Whether to read [`Entry::data`], which is otherwise empty.
    pub with_data: bool,
    /// A new [`Entry::due`] to store for each entry that is found.
    pub postpone_to: Option<i64>,
}

/// What one write transaction commits.
#[derive(Debug, Default)]
pub struct Edit {
    /// The rows to append to [`Table::Artifacts`](super::Table::Artifacts).
    pub artifacts: Vec<Row>,
    /// The rows to append to [`Table::Records`](super::Table::Records).
    pub records: Vec<Row>,
    /// Selects the entries to remove, which happens before `put` is applied.
    pub remove: Vec<Search>,
    /// The entries to add. If one has the key of an existing entry, it replaces that entry's `kind`, `due` and `data`.
    pub put: Vec<Entry>,
}

/// The kind of record that proves a commit, so that repeating the commit changes nothing.
///
/// [`Backend::select`](super::Backend::select) must find these records quickly by their id.
pub const RECEIPT: &str = "receipt";
