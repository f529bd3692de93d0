//! Puts aside the runs that wait for people, and queues them again once a question is closed.
//!
//! A suspended run has no task and no place in the scheduler. It is its inputs and its journal.

use std::sync::Arc;

use foldhash::HashMap;

use super::LocalState;
use crate::agent::journal::{Entries, Journal};
use crate::agent::run::Run;
use crate::runtime::{FoundQuestion, Locked};
use crate::store::durable::journal::{EntryKey, OpenQuestion, entry_edit};
use crate::store::{Change, ChangeKind, Closing, PendingWork, Spending, Suspension};
use crate::{AnyArtifact, CorrelationId, RunId};

/// What a restart has found of one run's journal.
#[derive(Default)]
pub(super) struct StoredJournal {
    entries: Entries,
    questions: Vec<Arc<OpenQuestion>>,
    /// Those of both in the pending list.
    keys: Vec<String>,
}

/// The journals in a pending list, by run.
pub(super) fn journals_in(pending: &[(String, PendingWork)]) -> HashMap<RunId, StoredJournal> {
    let mut journals = HashMap::<_, StoredJournal>::default();
    for (key, work) in pending {
        let journal = match work {
            PendingWork::Journal(stored) => {
                let journal = journals.entry(stored.journal.clone()).or_default();
                journal.entries.insert(stored.key, stored.entry.clone());
                journal
            }
            PendingWork::Question(question) if let Some(id) = &question.journal => {
                let journal = journals.entry(id.clone()).or_default();
                journal.questions.push(question.clone());
                journal
            }
            _ => continue,
        };
        journal.keys.push(key.clone());
    }
    journals
}

impl StoredJournal {
    fn cascade(&self) -> Option<&CorrelationId> {
        self.entries.get(&EntryKey::PROGRESS)?.progress().map(|progress| &progress.cascade)
    }
}

impl LocalState {
    /// Gives a run that a restart has started again its journal, if it has one.
    #[inline]
    pub(super) fn attach_journal(&mut self, run: &Run) {
        if self.stored_journals.is_empty() {
            return;
        }
        let id = run.origin().run_id();
        if let Some(StoredJournal { entries, questions, .. }) = self.stored_journals.remove(&id) {
            run.restore_journal(id, None, entries);
            for question in questions {
                self.inbox.add(FoundQuestion { question, artifact: None }, Some(run.key));
            }
        }
    }

    /// Takes the questions of a run that is over out of the inbox.
    #[inline]
    pub(super) fn withdraw_questions(&mut self, run: &Run) {
        if !self.inbox.is_empty() {
            for question in run.journal().map(Journal::listed_questions).unwrap_or_default() {
                self.inbox.remove(&question);
            }
        }
    }

    /// Whether a change comes too late, because its run has ended or its question is closed.
    #[inline]
    pub(super) fn is_stale(&self, change: &Change) -> bool {
        let run = match &change.kind {
            ChangeKind::Journal(owner) => Some(owner.key),
            ChangeKind::Suspend(suspension) => Some(suspension.owner.key),
            ChangeKind::Close(closing) if closing.question.journal.is_none() => {
                return !self.inbox.contains(&closing.question.id);
            }
            ChangeKind::Close(closing) => self.inbox.run_of(&closing.question.id),
            _ => return false,
        };
        run.and_then(|key| self.run(key)?.journal()).is_none_or(Journal::has_ended)
    }

    pub(super) fn unfinished_spending(&self, cascade: &CorrelationId) -> Spending {
        let own_runs = self.runs_of(cascade).filter(|run| run.lineage.cascade == *cascade);
        let mut spending = Spending::default();
        for (started_at, usage) in own_runs.filter_map(|run| run.journal()?.spending()) {
            spending.add_run(started_at, usage);
        }
        spending
    }
}

impl Locked<'_> {
    /// Removes the stored journals that no run has taken. Those of stranded inputs stay for a flock that can run them.
    pub(super) fn remove_unused_journals(&mut self) {
        let local = &mut self.state.local;
        let is_stranded = |journal: &StoredJournal| journal.cascade().is_some_and(|id| local.stranded.contains_key(id));
        let unused = local.stored_journals.extract_if(|_, journal| !is_stranded(journal));
        let edits = unused.flat_map(|(_, journal)| journal.keys).map(|key| (key, None)).collect();
        local.stored_journals.shrink_to_fit();
        self.commit_bookkeeping(edits);
    }

    /// Applies a committed suspension. `artifacts` are the new questions.
    pub(super) fn suspend_run(&mut self, suspension: Suspension, artifacts: impl Iterator<Item = AnyArtifact>) {
        let Suspension { owner, asked, withdrawn, .. } = suspension;
        let local = &mut self.state.local;
        for question in &withdrawn {
            local.inbox.remove(question);
        }
        // If it was aborted during the commit, the removal of its journal is on its way.
        let Some(run) = local.scheduler.remove(owner.key) else { return };
        for (question, artifact) in asked.into_iter().zip(artifacts) {
            local.inbox.add(FoundQuestion { question, artifact: Some(artifact) }, Some(owner.key));
        }
        self.arm_expiry_timer();
        // An earlier question may have been answered while the run executed.
        if run.is_waiting() {
            self.report_suspended(&run);
            self.put_aside(run);
        } else {
            self.execute_again(&run);
        }
    }

    pub(super) fn put_aside(&mut self, run: Arc<Run>) {
        let local = &mut self.state.local;
        local.board.suspend(self.runtime.clock.now(), run.key);
        local.suspended.insert(run.key, run);
    }

    /// Applies a committed answer or expiry.
    pub(super) fn close_question(&mut self, Closing { question, outcome }: Closing) {
        let local = &mut self.state.local;
        let key = local.inbox.remove(&question.id);
        let Some(journal_id) = &question.journal else { return };
        let journal = key.and_then(|key| local.run(key)?.journal());
        if !journal.is_some_and(|journal| journal.close_question(&question.id, outcome)) {
            // The run has ended during the commit, so nothing else would remove the new entry.
            return self.commit_bookkeeping(vec![entry_edit(journal_id, EntryKey::of_answer(&question.id), None)]);
        }
        if let Some(run) = key.and_then(|key| local.suspended.remove(&key)) {
            local.board.wake(run.key);
            self.execute_again(&run);
        }
    }

    fn execute_again(&mut self, run: &Run) {
        let local = &mut self.state.local;
        local.quarantine.admit(&mut local.scheduler, run.next_execution());
    }
}
