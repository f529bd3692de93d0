//! Names the entries of a journal.
//!
//! A key follows from a name and an input, never from the order in which things were done. Only work that is equal in
//! both is numbered, and there the order does not matter.

use foldhash::{HashMap, HashSet};

use crate::Ctx;
use crate::store::durable::journal::EntryKey;

tokio::task_local! {
    /// The step whose future is being polled. A step that is read from the journal skips all that is inside it, which
    /// therefore must not be numbered with what is outside.
    pub(super) static STEP: EntryKey;
}

/// The part of a run that a `Ctx` serves: a candidate, a request to an engine, or a tool call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope {
    pub(super) key: EntryKey,
    /// The number of the candidate, with `best_of`.
    pub(super) candidate: u32,
}

/// The keys that the current attempt has used.
#[derive(Default)]
pub(super) struct UsedKeys {
    /// How often each kind of work with one input has begun.
    counts: HashMap<EntryKey, u32>,
    pub(super) steps: HashSet<EntryKey>,
    /// The requests whose engines keep their own turns in the journal.
    pub(super) requests_with_turns: HashSet<EntryKey>,
}

/// The key of one among equal pieces of work.
#[derive(Clone, Copy)]
pub(super) struct NumberedKey {
    pub(super) key: EntryKey,
    work: EntryKey,
    number: u32,
}

impl Ctx {
    /// An idempotency key for the tool call that this `Ctx` was given to. It stays the same if a crash or a timeout
    /// has the call repeated, and differs from that of every other call. Outside a tool it is one key for the run.
    pub fn call_id(&self) -> String {
        self.scope.key.child(self.run_id().to_string()).to_uuid().to_string()
    }

    /// The `Ctx` for one of the candidates of `best_of`, each of which has entries of its own.
    pub(crate) fn for_candidate(&self, candidate: u32) -> Self {
        let key = self.scope.key.child("candidate").child(candidate.to_le_bytes());
        Self { scope: Scope { key, candidate }, ..self.clone() }
    }

    /// From now on this serves the agent's fallback, which has other code and so has entries of its own.
    pub(crate) fn enter_fallback_scope(&mut self) {
        self.scope.key = self.scope.key.child("fallback");
    }

    pub(super) fn in_scope(&self, key: EntryKey) -> Self {
        Self { scope: Scope { key, ..self.scope }, ..self.clone() }
    }

    /// The key for the next piece of work that is described by `parts`.
    pub(super) fn next_key(&self, parts: &[&str]) -> NumberedKey {
        let within = STEP.try_with(|step| self.scope.key.child(step.to_uuid())).unwrap_or(self.scope.key);
        let work = parts.iter().fold(within, EntryKey::child);
        let mut state = self.journal().state();
        let count = state.used_keys.counts.entry(work).or_default();
        *count += 1;
        NumberedKey { key: work.child(count.to_le_bytes()), work, number: *count }
    }

    /// Frees the key of work that has failed, so that a second try gets it. A later execution may succeed at once.
    pub(super) fn free_key(&self, NumberedKey { work, number, .. }: NumberedKey) {
        if let Some(count) = self.journal().state().used_keys.counts.get_mut(&work).filter(|count| **count == number) {
            *count -= 1;
        }
    }
}
