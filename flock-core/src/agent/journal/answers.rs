//! Chooses the answers of models that a retry asks for anew.
//!
//! An attempt may have failed because of an answer, and would fail again with the same one. But once a step, a tool or
//! a person has begun to act on an answer, another could have that effect twice. So only the *recent* answers go, which
//! nothing has acted on. If a request to an engine has failed or was cut short, that is the cause, and only its own go.

use foldhash::HashSet;

use super::UsedKeys;
use crate::Ctx;
use crate::store::durable::journal::EntryKey;

#[derive(Default)]
pub(super) struct RecentAnswers {
    answers: Vec<RecentAnswer>,
    /// The requests of this attempt that have begun and not succeeded.
    unfinished_requests: HashSet<EntryKey>,
}

struct RecentAnswer {
    key: EntryKey,
    request: EntryKey,
    candidate: u32,
}

impl Ctx {
    /// Call it with the `Ctx` of a request, as the next two.
    pub(super) fn note_request_began(&self) {
        self.journal().state().recent_answers.unfinished_requests.insert(self.scope.key);
    }

    pub(super) fn note_request_succeeded(&self) {
        self.journal().state().recent_answers.unfinished_requests.remove(&self.scope.key);
    }

    pub(super) fn note_answer(&self, key: EntryKey) {
        let answer = RecentAnswer { key, request: self.scope.key, candidate: self.scope.candidate };
        self.journal().state().recent_answers.answers.push(answer);
    }

    /// Something acts on the answers so far, so they stay.
    pub(super) fn act_on_answers(&self) {
        self.journal().state().recent_answers.answers.retain(|answer| answer.candidate != self.scope.candidate);
    }

    /// Readies the journal for `attempt`, after the one before has failed.
    pub(crate) async fn prepare_journal_for(&self, attempt: u32) {
        let edits = {
            let mut state = self.journal().state();
            state.attempt = attempt;
            state.used_keys = UsedKeys::default();
            let RecentAnswers { mut answers, unfinished_requests } = std::mem::take(&mut state.recent_answers);
            if state.entries.is_empty() {
                return;
            }
            answers.retain(|answer| unfinished_requests.is_empty() || unfinished_requests.contains(&answer.request));
            answers.into_iter().map(|answer| (answer.key, None)).collect()
        };
        self.commit_entries(edits).await;
    }
}
