//! What a store knows of the work that has ended in one cascade.

use foldhash::HashSet;

use super::RunRecord;
use crate::{CorrelationId, Expired, Failure, Withheld};

/// The records that count towards one cascade.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// The runs that have ended, in that order.
    pub(crate) runs: Vec<RunRecord>,
    pub(crate) expired: Vec<Expired>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) cancelled: bool,
    /// The cascades whose cancellation stopped work that this one shared with them, oldest first. An id may repeat.
    pub(crate) stopped_by: Vec<CorrelationId>,
    /// The stand-in cascades that this cascade is a member of, directly or through another stand-in.
    pub(crate) stand_ins: Vec<CorrelationId>,
}

/// How much of a [`History`] to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HistoryExtent {
    Whole,
    /// Only enough to work out the cascade's state. It may leave out all runs but failures and their retries.
    State,
}

impl History {
    /// The last failure of each run that has not succeeded in a retry, oldest first.
    pub(crate) fn unresolved_failures(&self) -> Vec<Failure> {
        if self.runs.iter().all(|run| run.failure.is_none()) {
            return Vec::new();
        }
        let succeeded = self.runs.iter().filter(|run| run.failure.is_none());
        // A run and its retries have the same origin.
        let mut seen: HashSet<_> = succeeded.map(|run| &run.origin).collect();
        let last_failed = self.runs.iter().rev().filter(|run| seen.insert(&run.origin));
        let mut failures: Vec<_> = last_failed.filter_map(|run| run.failure.clone()).collect();
        failures.reverse();
        failures
    }
}
