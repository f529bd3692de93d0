//! Keeps the journals of runs and their open questions as entries, which all processes share.

use std::sync::Arc;

use foldhash::HashSet;

use super::entries::{by_key, from_json, is_unstorable, kind, of_kinds, to_json, to_strings};
use super::messages::{Command, RunJob, without_principal};
use super::node::ClusterNode;
use crate::agent::journal::Entries;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::runtime::{Caller, FoundQuestion, QuestionFilter};
use crate::store::durable::journal::{JournalEntry, OpenQuestion, StoredEntry};
use crate::store::shared::{EntryFilter, SharedEntry, WriteSet};
use crate::store::{Change, ChangeKind, JournalOwner, PendingWork, Spending};
use crate::{CorrelationId, Result, RunId};

/// The owner of all questions, so that an index has them in order.
const INBOX: &str = "inbox";
/// How many questions expire in one go.
const PAGE_SIZE: usize = 500;

fn entries_of(journal: &RunId) -> EntryFilter {
    EntryFilter { owners: to_strings([journal]), ..of_kinds(&kind::OF_JOURNAL) }
}

fn inbox(kinds: &[&str]) -> EntryFilter {
    EntryFilter { owners: to_strings([INBOX]), with_data: true, ..of_kinds(kinds) }
}

pub(super) fn journal_entry(key: &str, stored: &StoredEntry) -> Result<SharedEntry> {
    let progress = stored.entry.progress();
    Ok(SharedEntry {
        key: key.to_owned(),
        kind: if progress.is_some() { kind::PROGRESS } else { kind::JOURNAL }.to_owned(),
        owner: stored.journal.to_string(),
        cascades: to_strings(progress.iter().flat_map(|progress| progress.enclosing.iter().chain([&progress.cascade]))),
        data: to_json(stored)?,
        ..SharedEntry::default()
    })
}

pub(super) fn question_entry(question: &OpenQuestion) -> Result<SharedEntry> {
    Ok(SharedEntry {
        position: 0,
        key: OpenQuestion::key(&question.id),
        kind: if question.is_awaited() { kind::QUESTION } else { kind::UNSURE }.to_owned(),
        owner: INBOX.to_owned(),
        cascades: to_strings(question.lineage.cascades()),
        due: question.deadline.map_or(i64::MAX, Time::unix_micros),
        data: to_json(question)?,
    })
}

fn to_question(entry: &SharedEntry) -> Result<Arc<OpenQuestion>> {
    Ok(Arc::new(OpenQuestion { position: entry.position, ..from_json(&entry.data)? }))
}

impl ClusterNode {
    async fn read_journal(&self, journal: &RunId) -> Result<Entries> {
        let found = self.find(EntryFilter { with_data: true, ..entries_of(journal) }).await?;
        found.iter().map(|it| from_json(&it.data).map(|StoredEntry { key, entry, .. }| (key, entry))).collect()
    }

    /// Gives a run what its earlier executions have done, in any process.
    pub(super) async fn load_journal(&self, job: &RunJob, run: &Run) -> Result<()> {
        if !run.agent.uses_fast_path {
            let journal = job.journal();
            let entries = self.read_journal(&journal).await?;
            run.restore_journal(journal, Some(self.receipt_id(job)), entries);
        }
        Ok(())
    }

    /// Adds the removal of a run's journal and open questions to `edit`.
    pub(super) fn remove_journal(&self, job: &RunJob, run: &Run, edit: &mut WriteSet) {
        let keys: Vec<_> = run.journal().iter().flat_map(|journal| journal.removal()).map(|(key, _)| key).collect();
        if !keys.is_empty() {
            // By owner too, for an answer that has come while the run executed.
            edit.remove.extend([EntryFilter { keys, ..EntryFilter::default() }, entries_of(&job.journal())]);
        }
    }

    /// The same for a run that its shard has stopped. Its receipt keeps an execution that goes on from adding to it.
    pub(super) async fn remove_journal_of_stopped(&self, job: &RunJob, edit: &mut WriteSet) -> Result<()> {
        let agent = self.layout.agent_of(job);
        // A cancelled run finds its cancellation in the store. One that has lost at a `first(..)` has only the receipt.
        if self.runtime.agents[agent].uses_fast_path && self.runtime.plan.may_be_stopped_by(agent).next().is_none() {
            return Ok(());
        }
        let journal = job.journal();
        for entry in self.read_journal(&journal).await?.values() {
            if let JournalEntry::Asked { question, .. } = &**entry {
                edit.remove.push(by_key(&OpenQuestion::key(question)));
            }
        }
        edit.remove.push(entries_of(&journal));
        if self.committed_result(job).await?.is_none() {
            edit.records.push(self.receipt(job, &self.empty_result())?);
        }
        Ok(())
    }

    /// Whether a change comes too late, because its run has ended or its question is closed. Call it inside the
    /// transaction.
    pub(super) async fn is_stale(&self, change: &Change) -> Result<bool> {
        match &change.kind {
            ChangeKind::Journal(owner) => self.has_ended(owner).await,
            ChangeKind::Suspend(suspension) => {
                Ok(self.has_ended(&suspension.owner).await? || self.has_asked_elsewhere(change).await?)
            }
            ChangeKind::Close(closing) => Ok(!self.exists(by_key(&OpenQuestion::key(&closing.question.id))).await?
                || self.has_missed_an_answer(change).await?),
            _ => Ok(false),
        }
    }

    /// Whether another process has decided something of a change's subject since the change was made.
    async fn has_missed_an_answer(&self, change: &Change) -> Result<bool> {
        let Some(subject) = &change.decided_subject else { return Ok(false) };
        let answers = self.runtime.matcher.answers_about(std::slice::from_ref(&subject.arrival.artifact)).await?;
        Ok(answers.len() != subject.earlier_answers)
    }

    async fn has_ended(&self, owner: &JournalOwner) -> Result<bool> {
        let cancelled = self.store().cancelled_among(owner.lineage.cascades().collect()).await?;
        Ok(owner.lineage.is_cancelled(|id| cancelled.contains(id))
            || !self.find_receipts(Vec::from_iter(owner.receipt.clone())).await?.is_empty())
    }

    /// Whether another execution of the run has begun one of this suspension's questions or calls first.
    async fn has_asked_elsewhere(&self, change: &Change) -> Result<bool> {
        let ChangeKind::Suspend(suspension) = &change.kind else { return Ok(false) };
        if suspension.asked.is_empty() && suspension.calls.is_empty() {
            return Ok(false);
        }
        let stored = self.read_journal(&suspension.owner.journal).await?;
        Ok(stored.values().filter_map(|entry| entry.awaited_id()).any(|id| !suspension.known.contains(&id)))
    }

    /// Adds to `edit` what these changes do to journals and questions.
    pub(super) fn add_journal_edits(&self, changes: &[&Change], edit: &mut WriteSet) -> Result<()> {
        // Only the last edit of a key counts, so this goes backwards.
        let mut edited = HashSet::default();
        let mut put = Vec::new();
        let mut removed = Vec::new();
        for change in changes.iter().rev() {
            match &change.kind {
                ChangeKind::Journal(_) | ChangeKind::Suspend(_) => {}
                ChangeKind::Close(closing) => {
                    let lineage = &closing.question.lineage;
                    let command = match closing.question.journal.clone() {
                        Some(journal) => Some(Command::Wake(lineage.outermost().clone(), journal)),
                        None => lineage.is_inner().then(|| Command::Decided(without_principal(lineage))),
                    };
                    if let Some(command) = command {
                        put.push(self.message_about(lineage, &command)?);
                    }
                }
                _ => continue,
            }
            for (key, work) in change.pending_edits.iter().rev().filter(|(key, _)| edited.insert(key)) {
                match work {
                    Some(PendingWork::Journal(stored)) => put.push(journal_entry(key, stored)?),
                    Some(PendingWork::Question(question)) => put.push(question_entry(question)?),
                    _ => removed.push(key.clone()),
                }
            }
        }
        edit.put.extend(put.into_iter().rev());
        if !removed.is_empty() {
            edit.remove.push(EntryFilter { keys: removed, ..EntryFilter::default() });
        }
        Ok(())
    }

    pub(super) async fn open_questions(&self, filter: &QuestionFilter) -> Result<Vec<FoundQuestion>> {
        let QuestionFilter { id, cascade, after, limit, with_unsure } = filter;
        if id.as_ref().is_some_and(|id| id.with_text(|id| id.contains('\0')))
            || cascade.as_ref().is_some_and(is_unstorable)
        {
            return Ok(Vec::new());
        }
        let keys = to_strings(id.iter().map(OpenQuestion::key));
        let mut found = Vec::new();
        // One kind at a time, which the index has in order.
        for kind in [kind::QUESTION].into_iter().chain(with_unsure.then_some(kind::UNSURE)) {
            let search = EntryFilter { keys: keys.clone(), after: *after, limit: *limit, ..inbox(&[kind]) };
            let entries = match cascade {
                Some(cascade) => self.find_with_stand_ins(vec![cascade.clone()], &search).await?.entries,
                None => self.find(search).await?,
            };
            for entry in &entries {
                found.push(FoundQuestion { question: to_question(entry)?, artifact: None });
            }
        }
        Ok(filter.page_of(found))
    }

    /// Adds to `edit` the removal of the questions that the cancellation of `ended` cascades withdraws. Their shards
    /// would remove them too, but only after `cancel` has returned.
    pub(super) async fn withdraw_cancelled(&self, ended: HashSet<&CorrelationId>, edit: &mut WriteSet) -> Result<()> {
        for entry in
            self.find(EntryFilter { cascades: to_strings(&ended), ..inbox(&[kind::QUESTION, kind::UNSURE]) }).await?
        {
            let lineage = &to_question(&entry)?.lineage;
            let earlier = self.store().cancelled_among(lineage.cascades().collect()).await?;
            if lineage.is_cancelled(|id| ended.contains(id) || earlier.contains(id)) {
                edit.remove.push(by_key(&entry.key));
            }
        }
        Ok(())
    }

    /// Any process may do this, since only one closing of a question commits.
    pub(super) async fn expire_due_questions(&self) -> Result<()> {
        if self.runtime.locked(|locked| locked.check_open_for(Caller::Component).is_err() || locked.is_read_only()) {
            return Ok(());
        }
        let due_by = Some(self.runtime.clock.now().unix_micros());
        loop {
            let due = self
                .find(EntryFilter { due_by, limit: Some(PAGE_SIZE), owners: Vec::new(), ..inbox(&[kind::QUESTION]) })
                .await?;
            let mut commits = Vec::new();
            for entry in &due {
                let expiry =
                    Change::closing(to_question(entry)?, JournalEntry::expired(self.runtime.clock.now()), None);
                commits.push(self.runtime.services.journals.commit(expiry));
            }
            for commit in commits {
                commit.await?;
            }
            if due.len() < PAGE_SIZE {
                return Ok(());
            }
        }
    }

    pub(super) async fn unfinished_spending(&self, cascade: &CorrelationId) -> Result<Spending> {
        let mut spending = Spending::default();
        if is_unstorable(cascade) {
            return Ok(spending);
        }
        let search = EntryFilter { cascades: to_strings([cascade]), with_data: true, ..of_kinds(&[kind::PROGRESS]) };
        for entry in self.find(search).await? {
            if let Some(progress) = from_json::<StoredEntry>(&entry.data)?.entry.progress() {
                spending.add_run(progress.started_at, progress.usage);
            }
        }
        Ok(spending)
    }
}
