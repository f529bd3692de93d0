//! Bounds on what a flock keeps in memory.

use std::time::Duration;

/// Bounds the memory store, the inputs that wait at gates, and unread reports. Without it, everything is kept.
///
/// The oldest are dropped first, and the [`Report`](crate::Report) says what was dropped. Nothing is dropped from a
/// cascade that has runs in flight, and the store keeps the artifacts of a cascade that still waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub(crate) artifacts: usize,
    pub(crate) waiting: usize,
    pub(crate) waiting_for: Option<Duration>,
    pub(crate) reports: usize,
}

impl Retention {
    /// Keeps at most `count` each of stored artifacts, run records, waiting inputs, unread failures and unread
    /// expiries.
    pub fn at_most(count: usize) -> Self {
        Self { artifacts: count, waiting: count, waiting_for: None, reports: count }
    }

    /// Sets a separate bound for waiting inputs.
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
