//! Gives a run its answers one at a time, in the same order in every execution.
//!
//! A later execution finds several questions closed at once, and a `select!` over them would pick one at random. So an
//! answer is held back until the run can get no further, and then only the earliest is released.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::select;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::JournalState;
use crate::store::durable::journal::{EntryKey, JournalEntry};
use crate::{ArtifactId, Ctx};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    TakenBefore(u32),
    ClosedAt(i64),
}

/// The answers that the run awaits and has not been given. The key of a question's answer breaks a tie.
#[derive(Default)]
pub(super) struct HeldAnswers(Mutex<BTreeMap<(Rank, uuid::Uuid), oneshot::Sender<()>>>);

impl HeldAnswers {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// False if none is held. Call it only after a poll of the whole run.
    pub(super) fn release_earliest(&self) -> bool {
        let mut held = self.0.lock();
        // Out of budget, the run was not polled in full, and may have missed the last release.
        if !held.is_empty() && !tokio::task::coop::has_budget_remaining() {
            return true;
        }
        std::iter::from_fn(|| held.pop_first()).any(|(_, release)| release.send(()).is_ok())
    }
}

fn taken_key(question: &ArtifactId) -> EntryKey {
    EntryKey::of_answer(question).child("taken")
}

impl JournalState {
    /// Whether any execution has been given the answer.
    pub(super) fn has_taken(&self, question: &ArtifactId) -> bool {
        self.entries.contains_key(&taken_key(question))
    }
}

impl Ctx {
    /// Waits for the turn of a question or a call that was closed at `position`.
    pub(super) async fn take_in_order(&self, question: &ArtifactId, position: i64) {
        let journal = self.journal();
        let key = taken_key(question);
        let rank = match journal.get(key).as_deref() {
            Some(&JournalEntry::Taken(number)) => Rank::TakenBefore(number),
            _ => Rank::ClosedAt(position),
        };
        let is_new = matches!(rank, Rank::ClosedAt(_));
        let (release, released) = oneshot::channel();
        journal.activity.held_answers.0.lock().insert((rank, key.to_uuid()), release);
        journal.activity.blocking(select(released, std::pin::pin!(journal.activity.until_ended()))).await;

        let mut state = journal.state();
        let number = state.used_keys.answers_taken;
        state.used_keys.answers_taken += 1;
        drop(state);
        if is_new {
            // To wait for the commit would let the next answer catch up. Later entries are committed after it.
            drop(self.commit_entries(vec![(key, Some(Arc::new(JournalEntry::Taken(number))))]));
        }
    }
}
