//! Tells the board which run waits for which inner workflow, and the run when that has returned.

use std::sync::Arc;

use foldhash::HashSet;

use crate::CorrelationId;
use crate::agent::run::Run;
use crate::board::RunKey;
use crate::runtime::Locked;
use crate::store::durable::journal::{EntryKey, JournalEntry, entry_edit};
use crate::store::{CallReturn, Change, ChangeKind, PendingWork};

/// The calls that have work in a pending list, and whose callers have ended. A crash has come between the two.
pub(super) fn abandoned_calls(pending: &[(String, PendingWork)]) -> HashSet<CorrelationId> {
    let awaited: HashSet<_> = pending.iter().filter_map(|(_, work)| work.call()).collect();
    let with_work = pending.iter().flat_map(|(_, work)| match work {
        PendingWork::Question(question) => question.lineage.cascades().collect(),
        PendingWork::Failure(cascade) => vec![cascade],
        PendingWork::Delivery(_) | PendingWork::OnTemporal(_) => Vec::new(),
        work => work.cascades(),
    });
    with_work.filter(|cascade| cascade.is_call() && !awaited.contains(cascade)).cloned().collect()
}

impl Locked<'_> {
    /// Has a run that a restart has started again wait for its calls.
    pub(super) fn resume_calls(&mut self, run: &Run) {
        let Some(journal) = run.journal() else { return };
        let local = &mut self.state.local;
        let mut calls = journal.open_calls();
        // Such a call must not return without the work that only another flock can do.
        calls.retain(|call| !local.stranded_calls.contains(call));
        if !calls.is_empty() {
            local.board.begin_calls(self.runtime.clock.now(), run.key, calls, []);
        }
    }

    /// The commit follows those of all that the call has done, which its caller then reads.
    pub(super) fn commit_return(&mut self, caller: RunKey, call: CorrelationId) {
        let Some(run) = self.state.local.run(caller) else { return };
        let journal = run.id();
        let entry = Arc::new(JournalEntry::returned(self.runtime.clock.now()));
        let mut edits = Vec::new();
        if self.runtime.store().durable().is_some() {
            edits.push(entry_edit(&journal, EntryKey::of_return(&call), Some(entry.clone())));
            edits.push((PendingWork::failure_key(&call), None));
        }
        let kind = ChangeKind::Return(Box::new(CallReturn { call, journal, entry }));
        self.submit_locally(Change::without_artifacts(kind, edits));
    }

    /// Applies a committed return.
    pub(super) fn wake_caller(&mut self, CallReturn { call, journal, entry }: CallReturn) {
        let caller = self.state.local.board.end_call(&call);
        self.resume_with(caller, &journal, &call.awaited_id(), entry);
    }

    pub(super) fn record_abandoned(&mut self, call: CorrelationId) {
        let mut edits = Vec::new();
        if self.runtime.store().durable().is_some() {
            edits.push((PendingWork::failure_key(&call), None));
        }
        self.submit_locally(Change::without_artifacts(ChangeKind::Abandon(call), edits));
    }
}
