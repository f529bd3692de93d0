//! Puts aside the runs that wait for people, and queues them again once a question is closed.
//!
//! A suspended run has no task and no place in the scheduler. It is its inputs and its journal.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::LocalState;
use crate::agent::journal::{Entries, Journal};
use crate::agent::run::Run;
use crate::board::{Arrival, RunKey};
use crate::runtime::{FoundQuestion, Locked};
use crate::store::durable::journal::{EntryKey, JournalEntry, OpenQuestion, entry_edit};
use crate::store::{Change, ChangeKind, Closing, PendingWork, Spending, Suspension};
use crate::{AnyArtifact, ArtifactId, CorrelationId, RunId};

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
    fn outermost_cascade(&self) -> Option<&CorrelationId> {
        let progress = self.entries.get(&EntryKey::PROGRESS)?.progress()?;
        Some(progress.enclosing.last().unwrap_or(&progress.cascade))
    }

    fn open_calls(&self) -> impl Iterator<Item = &CorrelationId> {
        let calls = self.entries.values().filter_map(|entry| entry.call());
        calls.filter(|call| !self.entries.contains_key(&EntryKey::of_return(call)))
    }
}

impl LocalState {
    /// Gives a run that a restart has started again its journal, if it has one.
    #[inline]
    pub(super) fn attach_journal(&mut self, run: &Run) {
        if self.stored_journals.is_empty() {
            return;
        }
        let id = run.id();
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
        let own_runs = self.runs_of(cascade).filter(|run| run.lineage.is_within(cascade));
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
        let is_stranded =
            |journal: &StoredJournal| journal.outermost_cascade().is_some_and(|id| local.stranded.contains_key(id));
        let unused: Vec<_> = local.stored_journals.extract_if(|_, it| !is_stranded(it)).map(|(_, it)| it).collect();
        local.stored_journals.shrink_to_fit();
        // First, since nothing else may tell of these calls after another crash.
        for call in unused.iter().flat_map(StoredJournal::open_calls) {
            self.record_abandoned(call.clone());
        }
        self.commit_bookkeeping(unused.into_iter().flat_map(|journal| journal.keys).map(|key| (key, None)).collect());
    }

    /// Applies a committed suspension. `arrivals` are the new questions, and then the inputs of the new calls.
    pub(super) fn suspend_run(&mut self, suspension: Suspension, mut arrivals: SmallVec<[Arrival<AnyArtifact>; 1]>) {
        let Suspension { owner, asked, calls, withdrawn, .. } = suspension;
        let local = &mut self.state.local;
        for question in &withdrawn {
            local.inbox.remove(question);
        }
        if !calls.is_empty() {
            local.board.begin_calls(self.runtime.clock.now(), owner.key, calls, arrivals.drain(asked.len()..));
        }
        // If it was aborted during the commit, the removal of its journal is on its way.
        let Some(run) = local.scheduler.remove(owner.key) else { return };
        for (question, Arrival { artifact, .. }) in asked.into_iter().zip(arrivals) {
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
        if let Some(call) = question.undecided_call() {
            local.board.remove_undecided(self.runtime.clock.now(), call);
        }
        if let Some(journal) = &question.journal {
            self.resume_with(key, journal, &question.id, outcome);
        }
    }

    /// Puts the end of what a run has `awaited` into its journal, and has it execute again if it is suspended.
    pub(super) fn resume_with(
        &mut self,
        key: Option<RunKey>,
        journal_id: &RunId,
        awaited: &ArtifactId,
        outcome: Arc<JournalEntry>,
    ) {
        let local = &mut self.state.local;
        let journal = key.and_then(|key| local.run(key)?.journal());
        if !journal.is_some_and(|journal| journal.close_question(awaited, outcome)) {
            // The run has ended during the commit, so nothing else would remove the new entry.
            return self.commit_bookkeeping(vec![entry_edit(journal_id, EntryKey::of_answer(awaited), None)]);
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
