//! What a backend adds so that many processes can write at once, with no leader. It is not public API.
#![allow(missing_docs)]

use super::Row;
use super::backend::Reply;

/// A third table, of entries that come and go. Each belongs to a queue.
pub trait Shared: Send + Sync {
    /// In the order of their positions.
    fn find<'a>(&'a self, queue: &'a str, search: Search) -> Reply<'a, Vec<Entry>>;

    /// The highest position of an artifact and of a record, at one moment.
    fn ends(&self) -> Reply<'_, [i64; 2]>;

    /// Waits until nobody else may write. What is read meanwhile still holds at the commit.
    fn turn(&self) -> Reply<'_, Box<dyn WriteTurn<'_> + '_>>;
}

/// Dropping it writes nothing.
pub trait WriteTurn<'a>: Send {
    fn commit(self: Box<Self>, queue: &'a str, edit: Edit) -> Reply<'a, ()>;
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Set by the backend, above that of every earlier entry.
    pub position: i64,
    /// Unique in its queue.
    pub key: String,
    pub kind: String,
    pub owner: String,
    /// They are not pruned while it is there.
    pub cascades: Vec<String>,
    /// Microseconds since the Unix epoch.
    pub due: i64,
    pub data: String,
}

/// An entry must have one of the values of each list that is not empty.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub keys: Vec<String>,
    pub kinds: Vec<String>,
    pub owners: Vec<String>,
    pub cascades: Vec<String>,
    /// Of the position.
    pub after: Option<i64>,
    pub up_to: Option<i64>,
    pub due_by: Option<i64>,
    pub limit: Option<usize>,
    pub with_data: bool,
    /// Gives what it finds this `due`.
    pub postpone_to: Option<i64>,
}

/// What one turn commits.
#[derive(Debug, Default)]
pub struct Edit {
    pub artifacts: Vec<Row>,
    pub records: Vec<Row>,
    /// Before `put`.
    pub remove: Vec<Search>,
    /// Each takes the place of an entry that has its key.
    pub put: Vec<Entry>,
}

/// The kind of record that [`Backend::select`](super::Backend::select) must find quickly by its id.
pub const RECEIPT: &str = "receipt";
