//! The extension of a backend that lets many processes write to it, with no leader. It is not stable API.

use super::Row;
use super::backend::BackendFuture;

/// Adds a lock for writers and a third table, whose entries can be updated and removed.
///
/// The entries are the unfinished work of flocks on Temporal. Each belongs to a task queue.
pub trait SharedBackend: Send + Sync {
    /// The entries of `queue` that meet `search`, in the order of their positions.
    ///
    /// With a limit of 1 and no data, the search only tests for existence, and may return any one that meets it.
    fn find<'a>(&'a self, queue: &'a str, search: EntryFilter) -> BackendFuture<'a, Vec<SharedEntry>>;

    /// The highest position of an artifact and that of a record, read at one moment. An empty table has 0.
    fn last_positions(&self) -> BackendFuture<'_, [i64; 2]>;

    /// Waits for the write lock, and begins a transaction. What is read while it is open still holds at its commit.
    fn begin_write(&self) -> BackendFuture<'_, Box<dyn WriteTransaction<'_> + '_>>;
}

/// A transaction that holds the write lock. Dropping it releases the lock and writes nothing.
pub trait WriteTransaction<'a>: Send {
    /// Applies `edit` atomically, with its entries in `queue`, and releases the lock.
    fn commit(self: Box<Self>, queue: &'a str, edit: WriteSet) -> BackendFuture<'a, ()>;
}

/// A row of the shared table.
#[derive(Clone, Debug, Default)]
pub struct SharedEntry {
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
pub struct EntryFilter {
    /// The allowed values of [`SharedEntry::key`].
    pub keys: Vec<String>,
    /// The allowed values of [`SharedEntry::kind`].
    pub kinds: Vec<String>,
    /// The allowed values of [`SharedEntry::owner`].
    pub owners: Vec<String>,
    /// [`SharedEntry::cascades`] must contain at least one of these ids.
    pub cascades: Vec<String>,
    /// The exclusive lower bound of [`SharedEntry::position`].
    pub after: Option<i64>,
    /// The inclusive upper bound of [`SharedEntry::position`].
    pub up_to: Option<i64>,
    /// The inclusive upper bound of [`SharedEntry::due`].
    pub due_by: Option<i64>,
    /// The most entries to return.
    pub limit: Option<usize>,
    /// Whether to read [`SharedEntry::data`], which is otherwise empty.
    pub with_data: bool,
    /// A new [`SharedEntry::due`] to store for each entry that is found.
    pub postpone_to: Option<i64>,
}

/// What one write transaction commits.
#[derive(Debug, Default)]
pub struct WriteSet {
    /// The rows to append to [`Table::Artifacts`](super::Table::Artifacts).
    pub artifacts: Vec<Row>,
    /// The rows to append to [`Table::Records`](super::Table::Records).
    pub records: Vec<Row>,
    /// Selects the entries to remove, which happens before `put` is applied.
    pub remove: Vec<EntryFilter>,
    /// The entries to add. If one has the key of an existing entry, it replaces that entry's `kind`, `due` and `data`.
    pub put: Vec<SharedEntry>,
}

/// The kind of record that proves a commit, so that repeating the commit changes nothing.
///
/// [`Backend::select`](super::Backend::select) must find these records quickly by their id.
pub const RECEIPT: &str = "receipt";
