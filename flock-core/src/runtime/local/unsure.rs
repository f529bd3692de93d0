//! Keeps unsure decisions in the inbox for as long as a person's answer could route their subjects.

use std::sync::Arc;

use foldhash::HashSet;

use super::LocalState;
use crate::CorrelationId;
use crate::runtime::{FoundQuestion, Locked};
use crate::store::durable::journal::OpenQuestion;

impl LocalState {
    /// An inner workflow does not return while a person may still route its work.
    pub(super) fn hold_calls_for(&mut self, decisions: &[Arc<OpenQuestion>]) {
        for call in decisions.iter().filter_map(|decision| decision.undecided_call()) {
            self.board.add_undecided(call, 1);
        }
    }
}

impl Locked<'_> {
    pub(super) fn add_unsure(&mut self, decisions: Vec<Arc<OpenQuestion>>) {
        let inbox = &mut self.state.local.inbox;
        for question in decisions {
            inbox.add(FoundQuestion { question, artifact: None }, None);
        }
        if let (Some(retention), None) = (self.runtime.settings.retention, self.runtime.store().durable()) {
            inbox.keep_newest_unsure(retention.artifacts);
        }
    }

    /// Takes the unsure decisions that these cancellations stop out of the inbox.
    pub(super) fn withdraw_unsure(&mut self, cancelled: &[CorrelationId]) {
        let inbox = &mut self.state.local.inbox;
        let is_cancelled: HashSet<_> = cancelled.iter().collect();
        let candidates = cancelled.iter().flat_map(|cascade| inbox.unsure_in(cascade));
        let stopped = candidates.filter(|found| found.question.lineage.is_cancelled(|id| is_cancelled.contains(id)));
        let stopped: Vec<_> = stopped.map(|found| found.question.id.clone()).collect();
        for id in &stopped {
            inbox.remove(id);
        }
        self.commit_bookkeeping(stopped.iter().map(|id| (OpenQuestion::key(id), None)).collect());
    }
}
