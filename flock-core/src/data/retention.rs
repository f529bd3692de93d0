//! Bounds on what a flock keeps in memory.

use std::time::Duration;

/// Bounds the memory store, the inputs that wait at gates, and unread reports. Without it, everything is kept.
///
/// What is dropped is dropped whole, the oldest first, and the [`Report`](crate::Report) says so. It never makes an
/// agent run on less than it would have had: an `all(..)` that has lost an item does not fire, and a cascade's state
/// and budget outlast its artifacts. The store keeps all of a cascade that has runs in flight or still waits, and the
/// newest turns of one that is being talked to, even beyond the bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub(crate) artifacts: usize,
    pub(crate) waiting: usize,
    pub(crate) waiting_for: Option<Duration>,
    pub(crate) reports: usize,
}

impl Retention {
    /// Keeps at most `count` each of stored artifacts, records, waiting inputs, unread failures and unread
    /// expiries.
    pub fn at_most(count: usize) -> Self {
        Self { artifacts: count, waiting: count, waiting_for: None, reports: count }
    }

    /// Sets a separate bound for waiting inputs. Those in a batch do not count.
    #[must_use]
    pub fn waiting(self, count: usize) -> Self {
        Self { waiting: count, ..self }
    }

    /// Also expires the waiting inputs of a cascade in which nothing has happened for this long.
    #[must_use]
    pub fn waiting_for(self, age: Duration) -> Self {
        Self { waiting_for: Some(age), ..self }
    }

    /// Sets a separate bound for unread failures, and for unread expiries. The newest of each is always kept.
    #[must_use]
    pub fn reports(self, count: usize) -> Self {
        Self { reports: count, ..self }
    }
}
