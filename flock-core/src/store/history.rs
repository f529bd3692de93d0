//! What a store knows of the work that has ended in one cascade.

use foldhash::HashSet;

use super::RunRecord;
use crate::{CorrelationId, Expired, Failure, Withheld};

/// What has ended in one cascade.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// In the order in which they ended.
    pub(crate) runs: Vec<RunRecord>,
    pub(crate) expired: Vec<Expired>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) cancelled: bool,
    /// The cascades whose cancellation has stopped work that it shared with them, oldest first. One may repeat.
    pub(crate) stopped_by: Vec<CorrelationId>,
    /// The stand-ins that it is behind.
    pub(crate) stand_ins: Vec<CorrelationId>,
}

/// How much of a [`History`] to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// What the state of a cascade depends on. It may leave out all but the runs that have failed.
    State,
}

impl History {
    /// The last failure of each run that no retry has mended.
    pub(crate) fn open_failures(&self) -> Vec<Failure> {
        if self.runs.iter().all(|run| run.failure.is_none()) {
            return Vec::new();
        }
        let mut settled: HashSet<_> =
            self.runs.iter().filter(|run| run.failure.is_none()).map(|run| &run.origin).collect();
        let open = self.runs.iter().rev().filter(|run| settled.insert(&run.origin));
        let mut open: Vec<_> = open.filter_map(|run| run.failure.clone()).collect();
        open.reverse();
        open
    }
}
