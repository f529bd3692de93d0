//! The calls of inner workflows. They run on the shard of their outermost cascade, beside their callers.

use super::ShardState;
use crate::base::clock::Time;
use crate::board::stored::StoredArrival;
use crate::board::{Arrival, RunKey};
use crate::cluster::messages::{ArtifactStub, RunJob};
use crate::{CorrelationId, RunId};

impl ShardState {
    /// Indexes a run by its journal, which is all that a [`Command::Call`](crate::cluster::messages::Command) has.
    pub(super) fn index_journal(&mut self, key: RunKey, job: &RunJob) {
        if self.board.plan().has_inner_workflows() {
            self.keys_by_journal.insert(job.journal(), key);
        }
    }

    pub(super) fn forget_journal(&mut self, job: &RunJob) {
        if !self.keys_by_journal.is_empty() {
            self.keys_by_journal.remove(&job.journal());
        }
    }

    pub(super) fn begin_calls(
        &mut self,
        at: Time,
        journal: &RunId,
        calls: Vec<CorrelationId>,
        inputs: Vec<StoredArrival<ArtifactStub>>,
    ) {
        self.advance_to(at);
        // The null key is that of no run, so the board abandons the calls.
        let caller = self.keys_by_journal.get(journal).copied().unwrap_or_default();
        self.board.begin_calls(at, caller, calls, inputs.into_iter().map(Arrival::from));
        self.drain_effects(None);
    }

    /// The next update puts the return into the caller's journal, and then tells this shard.
    pub(super) fn queue_return(&mut self, caller: RunKey, call: CorrelationId) {
        let executing = self.run_numbers.get(&caller).and_then(|number| self.runs.get(number));
        if let Some(run) = executing.or_else(|| self.suspended.get(caller)) {
            self.board.changed().extend(run.job.lineage.cascades().cloned());
            self.returned.push((run.job.clone(), call));
            self.is_urgent = true;
        }
    }
}
