//! Names the entries of a journal.
//!
//! A key follows from a name and an input, never from the order in which things were done. Only work that is equal in
//! both is numbered, and there the order does not matter.

use std::collections::BTreeSet;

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
    /// That of the innermost request to an engine, if any.
    pub(super) request: EntryKey,
    /// The number of the candidate, with `best_of`.
    pub(crate) candidate: u32,
}

/// The keys that the current attempt has used.
#[derive(Default)]
pub(super) struct UsedKeys {
    by_request: HashMap<EntryKey, RequestKeys>,
    /// How many answers of people it has taken.
    pub(super) answers_taken: u32,
    /// Those of its calls of inner workflows.
    pub(super) calls: HashSet<EntryKey>,
}

/// The keys within one request to an engine, or outside all of them.
#[derive(Default)]
pub(super) struct RequestKeys {
    /// For each kind of work with one input.
    numbers: HashMap<EntryKey, Numbers>,
    pub(super) steps: HashSet<EntryKey>,
    /// Whether its latest turn has a result. `None` if its engine does not keep its own turns in the journal.
    pub(super) has_answered_turn: Option<bool>,
}

#[derive(Default)]
struct Numbers {
    highest: u32,
    freed: BTreeSet<u32>,
}

impl UsedKeys {
    pub(super) fn within(&mut self, scope: Scope) -> &mut RequestKeys {
        self.by_request.entry(scope.request).or_default()
    }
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
        Self { scope: Scope { key, candidate, ..self.scope }, ..self.clone() }
    }

    /// From now on this serves the agent's fallback, which has other code and so has entries of its own.
    pub(crate) fn enter_fallback_scope(&mut self) {
        self.scope.key = self.scope.key.child("fallback");
    }

    pub(super) fn in_scope(&self, key: EntryKey) -> Self {
        Self { scope: Scope { key, ..self.scope }, ..self.clone() }
    }

    pub(super) fn in_request(&self, key: EntryKey) -> Self {
        Self { scope: Scope { key, request: key, ..self.scope }, ..self.clone() }
    }

    /// The key for the next piece of work that is described by `parts`.
    pub(super) fn next_key(&self, parts: &[&str]) -> NumberedKey {
        let within = STEP.try_with(|step| self.scope.key.child(step.to_uuid())).unwrap_or(self.scope.key);
        let work = parts.iter().fold(within, EntryKey::child);
        let mut state = self.journal().state();
        let numbers = state.used_keys.within(self.scope).numbers.entry(work).or_default();
        let number = numbers.freed.pop_first().unwrap_or(numbers.highest + 1);
        numbers.highest = numbers.highest.max(number);
        NumberedKey { key: work.child(number.to_le_bytes()), work, number }
    }

    /// Lets another engine begin the request that this `Ctx` serves, and find the entries of the first.
    pub(crate) fn free_keys_of_request(&self) {
        self.journal().state().used_keys.by_request.remove(&self.scope.request);
    }

    /// Frees the key of work that has failed and the keys within it, so that a second try gets them. A later execution
    /// may succeed at once.
    pub(super) fn free_key(&self, NumberedKey { key, work, number }: NumberedKey) {
        let mut state = self.journal().state();
        // A task of an earlier attempt must not free a key that this one is using.
        if self.attempt < state.attempt {
            return;
        }
        state.used_keys.by_request.remove(&key);
        if let Some(numbers) = state.used_keys.within(self.scope).numbers.get_mut(&work) {
            numbers.freed.insert(number);
        }
    }
}
