//! The open questions of this process's runs, by age and by deadline, and the one task that expires them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::task::AbortHandle;

use super::LocalState;
use crate::base::clock::Time;
use crate::board::RunKey;
use crate::runtime::{FoundQuestion, Locked, QuestionFilter, Runtime};
use crate::store::durable::journal::JournalEntry;
use crate::store::{Change, PendingWork};
use crate::{ArtifactId, Result};

#[derive(Default)]
pub(super) struct Inbox {
    questions: HashMap<ArtifactId, (FoundQuestion, RunKey)>,
    by_position: BTreeMap<i64, ArtifactId>,
    /// Those whose expiry has yet to be submitted.
    deadlines: BTreeSet<(Time, ArtifactId)>,
    /// The task that sleeps until the first deadline, and when it wakes.
    timer: Option<(Time, AbortHandle)>,
}

impl Inbox {
    pub(super) fn is_empty(&self) -> bool {
        self.questions.is_empty()
    }

    pub(super) fn add(&mut self, mut found: FoundQuestion, run: RunKey) {
        // A clock that was set back can give a question the position of one from an earlier process.
        while self.by_position.contains_key(&found.question.position) {
            Arc::make_mut(&mut found.question).position += 1;
        }
        let question = &found.question;
        self.by_position.insert(question.position, question.id.clone());
        self.deadlines.extend(question.deadline.map(|deadline| (deadline, question.id.clone())));
        self.questions.insert(question.id.clone(), (found, run));
    }

    /// Gives the run that has asked.
    pub(super) fn remove(&mut self, id: &ArtifactId) -> Option<RunKey> {
        let (FoundQuestion { question, .. }, run) = self.questions.remove(id)?;
        self.by_position.remove(&question.position);
        if let Some(deadline) = question.deadline {
            self.deadlines.remove(&(deadline, id.clone()));
        }
        Some(run)
    }

    pub(super) fn run_of(&self, id: &ArtifactId) -> Option<RunKey> {
        self.questions.get(id).map(|(_, run)| *run)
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
        let ids = match (&filter.id, &filter.cascade) {
            _ if inbox.is_empty() => Vec::new(),
            (Some(id), _) => vec![id.clone()],
            (None, Some(cascade)) => {
                self.runs_of(cascade).filter_map(|run| run.journal()).flat_map(|it| it.open_questions()).collect()
            }
            (None, None) => {
                let later =
                    inbox.by_position.range((filter.after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
                later.take(filter.limit.unwrap_or(usize::MAX)).map(|(_, id)| id.clone()).collect()
            }
        };
        page_of(ids.iter().filter_map(|id| inbox.get(id)).cloned().collect(), filter)
    }
}

/// Applies a filter's bounds, in the order of the inbox.
fn page_of(mut questions: Vec<FoundQuestion>, filter: &QuestionFilter) -> Vec<FoundQuestion> {
    questions.retain(|found| filter.after.is_none_or(|after| found.question.position > after));
    questions.sort_by_key(|found| found.question.position);
    questions.truncate(filter.limit.unwrap_or(usize::MAX));
    questions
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
    Ok(page_of(found, filter))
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
                let expiry = Change::closing(found.question.clone(), JournalEntry::Expired, None);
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
