//! The runs of a shard that wait. They have no activity until a [`Command::Wake`] comes, or a call returns.
//!
//! [`Command::Wake`]: crate::cluster::messages::Command::Wake

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{ShardRun, ShardState};
use crate::RunId;
use crate::base::clock::Time;
use crate::board::RunKey;

#[derive(Default)]
pub(super) struct SuspendedRuns {
    by_journal: BTreeMap<RunId, ShardRun>,
    journals: HashMap<RunKey, RunId>,
    /// The journals that got an answer while their runs were not suspended. Such a run may have missed it.
    woken_early: HashSet<RunId>,
}

impl SuspendedRuns {
    pub(super) fn runs(&self) -> impl Iterator<Item = &ShardRun> {
        self.by_journal.values()
    }

    pub(super) fn insert(&mut self, run: ShardRun) {
        let journal = run.job.journal();
        self.journals.insert(run.key, journal.clone());
        self.by_journal.insert(journal, run);
    }

    pub(super) fn get(&self, key: RunKey) -> Option<&ShardRun> {
        self.by_journal.get(self.journals.get(&key)?)
    }

    pub(super) fn remove(&mut self, key: RunKey) -> Option<ShardRun> {
        self.by_journal.remove(&self.journals.remove(&key)?)
    }
}

impl ShardState {
    /// The activity of a run has ended because the run waits.
    pub(super) fn suspend_run(&mut self, at: Time, run: ShardRun) {
        if self.suspended.woken_early.remove(&run.job.journal()) {
            return self.queue_run(run);
        }
        self.advance_to(at);
        self.board.changed().extend(run.job.lineage.cascades().cloned());
        let key = run.key;
        self.suspended.insert(run);
        self.board.suspend(at, key);
        self.drain_effects(None);
    }

    pub(super) fn wake_run(&mut self, journal: RunId) {
        let key = self.suspended.by_journal.get(&journal).map(|run| run.key);
        match key.and_then(|key| self.suspended.remove(key)) {
            Some(run) => {
                self.board.wake(run.key);
                self.board.changed().extend(run.job.lineage.cascades().cloned());
                self.queue_run(run);
            }
            None => _ = self.suspended.woken_early.insert(journal),
        }
    }
}
