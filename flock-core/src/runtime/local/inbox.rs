//! The open questions of this process, by age and by deadline, and the one task that expires them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::task::AbortHandle;

use super::LocalState;
use crate::agent::journal::Journal;
use crate::base::clock::Time;
use crate::board::RunKey;
use crate::runtime::{FoundQuestion, Locked, QuestionFilter, Runtime};
use crate::store::durable::journal::{JournalEntry, OpenQuestion};
use crate::store::{Change, PendingWork};
use crate::{ArtifactId, CorrelationId, Result};

#[derive(Default)]
pub(super) struct Inbox {
    /// Each with the run that waits for it.
    questions: HashMap<ArtifactId, (FoundQuestion, Option<RunKey>)>,
    /// By position, the questions that runs wait for. Reports list only these.
    of_runs: BTreeMap<i64, ArtifactId>,
    /// By position, the other unsure decisions.
    unsure: BTreeMap<i64, ArtifactId>,
    unsure_by_cascade: BTreeSet<(CorrelationId, i64)>,
    /// Those whose expiry has yet to be submitted.
    deadlines: BTreeSet<(Time, ArtifactId)>,
    /// The task that sleeps until the first deadline, and when it wakes.
    timer: Option<(Time, AbortHandle)>,
}

impl Inbox {
    pub(super) fn is_empty(&self) -> bool {
        self.questions.is_empty()
    }

    /// `run` is `None` for an unsure decision.
    pub(super) fn add(&mut self, mut found: FoundQuestion, run: Option<RunKey>) {
        // A clock that was set back can give a question the position of one from an earlier process.
        while [&self.of_runs, &self.unsure].iter().any(|taken| taken.contains_key(&found.question.position)) {
            Arc::make_mut(&mut found.question).position += 1;
        }
        let OpenQuestion { id, position, lineage, deadline, .. } = &*found.question;
        let index = if found.question.is_awaited() { &mut self.of_runs } else { &mut self.unsure };
        index.insert(*position, id.clone());
        if run.is_none() {
            self.unsure_by_cascade.extend(lineage.cascades().map(|cascade| (cascade.clone(), *position)));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, id.clone())));
        self.questions.insert(id.clone(), (found, run));
    }

    /// Gives the run that has waited for the question.
    pub(super) fn remove(&mut self, id: &ArtifactId) -> Option<RunKey> {
        let (FoundQuestion { question, .. }, run) = self.questions.remove(id)?;
        self.of_runs.remove(&question.position);
        self.unsure.remove(&question.position);
        if run.is_none() {
            for cascade in question.lineage.cascades() {
                self.unsure_by_cascade.remove(&(cascade.clone(), question.position));
            }
        }
        if let Some(deadline) = question.deadline {
            self.deadlines.remove(&(deadline, id.clone()));
        }
        run
    }

    /// Forgets the oldest unsure decisions beyond `limit`, whose artifacts retention has dropped by now.
    pub(super) fn keep_newest_unsure(&mut self, limit: usize) {
        while self.unsure.len() > limit
            && let Some(oldest) = self.unsure.values().next().cloned()
        {
            self.remove(&oldest);
        }
    }

    pub(super) fn unsure_in(&self, cascade: &CorrelationId) -> impl Iterator<Item = &FoundQuestion> {
        let positions = self.unsure_by_cascade.range((cascade.clone(), i64::MIN)..=(cascade.clone(), i64::MAX));
        positions.filter_map(|(_, position)| self.get(self.unsure.get(position).or(self.of_runs.get(position))?))
    }

    pub(super) fn contains(&self, id: &ArtifactId) -> bool {
        self.questions.contains_key(id)
    }

    pub(super) fn run_of(&self, id: &ArtifactId) -> Option<RunKey> {
        self.questions.get(id)?.1
    }

    fn get(&self, id: &ArtifactId) -> Option<&FoundQuestion> {
        self.questions.get(id).map(|(found, _)| found)
    }

    pub(super) fn stop_timer(&mut self) {
        if let Some((_, task)) = self.timer.take() {
            task.abort();
        }
    }
}

impl LocalState {
    pub(super) fn open_questions(&self, filter: &QuestionFilter) -> Vec<FoundQuestion> {
        let inbox = &self.inbox;
        let mut found = Vec::new();
        match (&filter.id, &filter.cascade) {
            _ if inbox.is_empty() => {}
            (Some(id), _) => found.extend(inbox.get(id)),
            (None, Some(cascade)) => {
                let of_runs = self.runs_of(cascade).filter_map(|run| run.journal()).flat_map(Journal::listed_questions);
                found.extend(of_runs.filter_map(|id| inbox.get(&id)));
                found.extend(inbox.unsure_in(cascade).take_while(|_| filter.with_unsure || self.board.has_calls()));
            }
            (None, None) => {
                let later = (filter.after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
                for index in [&inbox.of_runs].into_iter().chain(filter.with_unsure.then_some(&inbox.unsure)) {
                    let page = index.range(later).take(filter.limit.unwrap_or(usize::MAX));
                    found.extend(page.filter_map(|(_, id)| inbox.get(id)));
                }
            }
        }
        filter.page_of(found.into_iter().cloned().collect())
    }
}

/// A flock that only reads asks its store, where the flock that leads it keeps the questions.
pub(super) async fn open_questions(runtime: &Arc<Runtime>, filter: &QuestionFilter) -> Result<Vec<FoundQuestion>> {
    let in_memory =
        runtime.locked(|locked| (!locked.is_read_only()).then(|| locked.state.local.open_questions(filter)));
    let (None, Some(store)) = (&in_memory, runtime.store().durable()) else { return Ok(in_memory.unwrap_or_default()) };
    let mut found = Vec::new();
    for (_, work) in store.own_pending().await? {
        if let PendingWork::Question(question) = work
            && filter.id.as_ref().is_none_or(|id| *id == question.id)
            && filter.cascade.as_ref().is_none_or(|id| question.lineage.cascades().any(|cascade| cascade == id))
        {
            found.push(FoundQuestion { question, artifact: None });
        }
    }
    Ok(filter.page_of(found))
}

impl Locked<'_> {
    /// Submits the expiry of each question whose time is up, and sees to it that a task wakes for the next.
    pub(super) fn expire_due_questions(&mut self) {
        if self.state.local.inbox.deadlines.is_empty() || self.is_closed() || self.is_read_only() {
            return;
        }
        let now = self.runtime.clock.now();
        while let Some(&(deadline, _)) = self.state.local.inbox.deadlines.first() {
            let inbox = &mut self.state.local.inbox;
            if deadline > now {
                return self.wake_for_expiry_at(deadline);
            }
            if let Some(found) = inbox.deadlines.pop_first().and_then(|(_, id)| inbox.get(&id)) {
                let expiry = Change::closing(found.question.clone(), JournalEntry::expired(now), None);
                self.submit_locally(expiry);
            }
        }
    }

    /// Sees to it that a task wakes by the first deadline.
    pub(super) fn arm_expiry_timer(&mut self) {
        if let Some(&(deadline, _)) = self.state.local.inbox.deadlines.first()
            && !self.is_closed()
        {
            self.wake_for_expiry_at(deadline);
        }
    }

    fn wake_for_expiry_at(&mut self, due: Time) {
        let inbox = &mut self.state.local.inbox;
        if inbox.timer.as_ref().is_some_and(|(wakes_at, _)| *wakes_at <= due) {
            return;
        }
        inbox.stop_timer();
        let runtime = self.runtime.clone();
        let task = self.runtime.tokio.spawn(async move {
            runtime.clock.sleep_until(due).await;
            runtime.locked(|locked| {
                locked.state.local.inbox.stop_timer();
                locked.expire_due_questions();
            });
        });
        inbox.timer = Some((due, task.abort_handle()));
    }
}
