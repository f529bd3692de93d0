//! What a store knows of the work that has ended in one cascade.

use foldhash::HashSet;

use super::RunRecord;
use crate::base::clock::Time;
use crate::{CorrelationId, Expired, Failure, Usage, Withheld};

/// The records that count towards one cascade.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// The runs that have ended, in that order.
    pub(crate) runs: Vec<RunRecord>,
    /// The position of each of the `runs` in the store.
    pub(super) run_positions: Vec<i64>,
    /// The runs that a cancellation or a lost race has stopped, with their positions.
    pub(super) aborted: Vec<(i64, RunRecord)>,
    pub(crate) expired: Vec<Expired>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) cancelled: bool,
    /// The cascades whose cancellation stopped work that this one shared with them, oldest first. An id may repeat.
    pub(crate) stopped_by: Vec<CorrelationId>,
    pub(crate) forgotten: Forgotten,
    /// Whether this has only the records after an earlier read's bookmark.
    pub(crate) is_continuation: bool,
    pub(crate) bookmark: Bookmark,
}

/// What is left of the runs that retention has dropped from a cascade.
#[derive(Clone, Debug, Default)]
pub(crate) struct Forgotten {
    pub(crate) spending: Spending,
    /// The last that no retry had mended, so that the cascade does not come to look completed.
    pub(crate) failure: Option<Failure>,
}

/// What some runs count towards a budget.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spending {
    pub(crate) runs: u64,
    pub(crate) usage: Usage,
    /// When the earliest began.
    pub(crate) started_at: Option<Time>,
}

impl Spending {
    pub(super) fn add(&mut self, run: &RunRecord) {
        match run.reused_from() {
            None => self.add_run(run.started_at, run.usage()),
            Some(_) => self.usage += run.usage(),
        }
    }

    pub(crate) fn add_run(&mut self, started_at: Time, usage: Usage) {
        self.add_all(Self { runs: 1, usage, started_at: Some(started_at) });
    }

    pub(crate) fn add_all(&mut self, other: Self) {
        self.runs += other.runs;
        self.usage += other.usage;
        self.started_at = self.started_at.into_iter().chain(other.started_at).min();
    }
}

/// Where a read of a history ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bookmark {
    /// The position at which the next read begins.
    pub(super) position: i64,
    /// The stand-in cascades that the cascade is a member of, directly or through another stand-in.
    pub(crate) stand_ins: Vec<CorrelationId>,
    /// In a durable store, the id and the time of the row at `position`. If that is gone, the cascade was pruned.
    pub(super) last_row: Option<(String, i64)>,
    /// In the memory store, how many runs retention had dropped when the first of these reads began.
    pub(super) forgotten_runs: u64,
}

impl History {
    pub(crate) fn of_runs(runs: Vec<RunRecord>) -> Self {
        Self { runs, ..Self::default() }
    }

    pub(super) fn push_run(&mut self, position: i64, run: RunRecord) {
        self.run_positions.push(position);
        self.runs.push(run);
    }

    /// The last failure of each run that has not succeeded in a retry, oldest first.
    pub(crate) fn unresolved_failures(&self) -> Vec<Failure> {
        if self.runs.iter().all(|run| run.failure.is_none()) {
            return Vec::from_iter(self.forgotten.failure.clone());
        }
        let succeeded = self.runs.iter().filter(|run| run.failure.is_none());
        // A run and its retries have the same origin.
        let mut seen: HashSet<_> = succeeded.map(|run| &run.origin).collect();
        let last_failed = self.runs.iter().rev().filter(|run| seen.insert(&run.origin));
        let mut failures: Vec<_> = last_failed.filter_map(|run| run.failure.clone()).collect();
        failures.extend(self.forgotten.failure.clone());
        failures.reverse();
        failures
    }
}
