//! Chooses the answers of models that a retry asks for anew.
//!
//! An attempt may have failed because of an answer, and would fail again with the same one. But once a step, a tool or
//! a person has begun to act on an answer, another could have that effect twice. So only the *recent* answers go, which
//! nothing has acted on. If a request to an engine has failed or was cut short, that is the cause, and only its own go.
//!
//! A call of an inner workflow that has failed goes too, unless the run has handled its error and acted on that.

use foldhash::HashSet;

use super::UsedKeys;
use crate::store::durable::journal::EntryKey;
use crate::{Ctx, Error};

/// How much of a call's error is looked for in that of an attempt, which may have been cut.
const COMPARED_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct RecentAnswers {
    answers: Vec<RecentAnswer>,
    /// The requests of this attempt that have begun and not succeeded.
    unfinished_requests: HashSet<EntryKey>,
    failed_calls: Vec<FailedCall>,
}

struct FailedCall {
    key: EntryKey,
    /// As text, since that is all that some errors keep of their cause.
    error: String,
    is_acted_on: bool,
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

    pub(super) fn note_failed_call(&self, key: EntryKey, error: &Error) {
        let mut error = error.to_string();
        error.truncate(error.floor_char_boundary(COMPARED_BYTES));
        self.journal().state().recent_answers.failed_calls.push(FailedCall { key, error, is_acted_on: false });
    }

    /// Something acts on the answers so far, so they stay.
    pub(super) fn act_on_answers(&self) {
        let recent = &mut self.journal().state().recent_answers;
        recent.answers.retain(|answer| answer.candidate != self.scope.candidate);
        for call in recent.failed_calls.iter_mut().rev().take_while(|call| !call.is_acted_on) {
            call.is_acted_on = true;
        }
    }

    /// Readies the journal for `attempt`, after the one before has failed with `error`.
    pub(crate) async fn prepare_journal_for(&self, attempt: u32, error: &str) {
        let edits = {
            let mut state = self.journal().state();
            state.attempt = attempt;
            state.used_keys = UsedKeys::default();
            let RecentAnswers { mut answers, unfinished_requests, mut failed_calls } =
                std::mem::take(&mut state.recent_answers);
            if state.entries.is_empty() {
                return;
            }
            answers.retain(|answer| unfinished_requests.is_empty() || unfinished_requests.contains(&answer.request));
            failed_calls.retain(|call| !call.is_acted_on || error.contains(&call.error));
            let keys = answers.iter().map(|answer| answer.key).chain(failed_calls.iter().map(|call| call.key));
            keys.map(|key| (key, None)).collect()
        };
        self.commit_entries(edits).await;
    }
}
