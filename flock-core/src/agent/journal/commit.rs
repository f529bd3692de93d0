//! Adds entries to a journal, and commits them together with the run's progress.

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt, ready};

use super::{JournalState, MAX_BYTES, Phase};
use crate::store::durable::journal::{EntryKey, JournalEntry, Progress, entry_edit};
use crate::store::{Change, ChangeKind, PendingWork, Receipt, Spending};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Ctx, Error, Result, Usage};

/// What a run needs of the runtime for its journal.
pub(crate) trait JournalStore: Send + Sync {
    /// Queues the change at once. The future waits for its commit, and may be dropped.
    fn commit(&self, change: Change) -> BoxFuture<'static, Result<Receipt>>;

    /// What the journals of a cascade's unfinished runs have counted.
    fn unfinished_spending<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<Spending>>;

    /// For an invoked run: starts a call on `inputs`, and waits until it is over. To drop the future cancels it.
    fn run_call<'a>(&'a self, cascade: &'a CorrelationId, inputs: Vec<AnyArtifact>) -> BoxFuture<'a, Result<()>>;
}

/// An entry to set, or to remove.
pub(super) type EntryEdit = (EntryKey, Option<Arc<JournalEntry>>);

impl Ctx {
    /// Adds an entry and waits until it is durable, or fails if the journal is full.
    pub(super) async fn keep(&self, key: EntryKey, entry: JournalEntry) -> Result<()> {
        {
            let mut state = self.journal().state();
            if state.bytes + entry.bytes() > MAX_BYTES {
                state.has_overflowed = true;
                return Err(journal_is_full());
            }
        }
        self.commit_entries(vec![(key, Some(Arc::new(entry)))]).await;
        Ok(())
    }

    /// Like [`keep`](Self::keep), for what the agent has not asked to have kept. It goes on without the entry.
    pub(super) async fn keep_if_room(&self, key: EntryKey, entry: JournalEntry) {
        let had_overflowed = self.journal().state().has_overflowed;
        if self.keep(key, entry).await.is_err() && !had_overflowed {
            tracing::warn!(agent = self.agent(), "the run's journal is full, so a retry or a crash repeats its calls");
        }
    }

    /// Puts the estimate of a model call on record, so that a crash during the call does not make it free.
    pub(crate) fn commit_estimate(&self, estimate: Usage) -> BoxFuture<'static, ()> {
        self.journal().state().estimates.push(estimate);
        self.commit_usage()
    }

    /// Takes back an estimate. The next commit has the real usage in its place.
    pub(crate) fn remove_estimate(&self, estimate: Usage) {
        let estimates = &mut self.journal().state().estimates;
        if let Some(position) = estimates.iter().position(|it| *it == estimate) {
            estimates.swap_remove(position);
        }
    }

    /// Queues a commit of what the run and the flock have used so far.
    pub(crate) fn commit_usage(&self) -> BoxFuture<'static, ()> {
        let is_on_the_board = !self.run.is_invoked() && !self.services.is_sandbox();
        let has_stored_journal = is_on_the_board && self.journal().state().phase == Phase::Executing;
        if has_stored_journal { self.commit_entries(Vec::new()) } else { self.services.commit_flock_budget() }
    }

    /// Applies the edits and queues their commit, unless this execution is over.
    pub(super) fn commit_entries(&self, edits: Vec<EntryEdit>) -> BoxFuture<'static, ()> {
        let journal = self.journal();
        let _in_order = journal.commit_order.lock();
        let mut state = journal.state();
        if state.phase != Phase::Executing {
            return ready(()).boxed();
        }
        if self.run.is_invoked() || self.services.store().durable().is_none() {
            state.apply(&edits);
            return ready(()).boxed();
        }
        let pending_edits = self.apply_with_progress(&mut state, edits, Vec::new());
        let kind = ChangeKind::Journal(Box::new(state.owner(&self.run).clone()));
        drop(state);
        let committed = self.services.journals.commit(Change::without_artifacts(kind, pending_edits));
        let run = self.run.clone();
        Box::pin(async move {
            // The flock has closed, or the run has ended elsewhere. It must start no effect that nothing records.
            if !matches!(committed.await, Ok(Receipt::Committed)) {
                run.abort();
                run.extras().journal.activity.until_ended().await;
            }
        })
    }

    /// Applies the edits and the run's present progress, and gives both as edits of the pending work.
    pub(super) fn apply_with_progress(
        &self,
        state: &mut JournalState,
        mut edits: Vec<EntryEdit>,
        awaited: Vec<ArtifactId>,
    ) -> Vec<(String, Option<PendingWork>)> {
        let totals = self.run.totals();
        let progress = Progress {
            cascade: self.correlation_id().clone(),
            enclosing: self.run.lineage.enclosing().to_vec(),
            attempt: state.attempt,
            started_at: state.started_at.unwrap_or_else(|| self.services.clock.now()),
            usage: state.estimates.iter().copied().chain([totals.usage]).sum(),
            seen: (&totals.seen).into(),
            reads: totals.reads.clone(),
            fallback: self.run.fallback().cloned().map(Box::new),
            quotes_reply: totals.quotes_reply,
            awaited,
        };
        edits.push((EntryKey::PROGRESS, Some(Arc::new(JournalEntry::Progress(progress)))));
        state.apply(&edits);
        let journal = &state.owner(&self.run).journal;
        edits.into_iter().map(|(key, entry)| entry_edit(journal, key, entry)).collect()
    }
}

impl JournalState {
    fn apply(&mut self, edits: &[EntryEdit]) {
        for (key, entry) in edits {
            match entry {
                Some(entry) => self.insert(*key, entry.clone()),
                None => self.remove(*key),
            }
        }
    }
}

pub(super) fn journal_is_full() -> Error {
    Error::TooLarge { what: "the journal of a run".to_owned(), max_bytes: MAX_BYTES }
}
