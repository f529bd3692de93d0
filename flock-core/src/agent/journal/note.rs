//! Lets an engine that wraps another keep a value of its own with a request, across the run's waits and restarts.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Ctx;
use crate::data::types::versions::StoredJson;
use crate::store::durable::journal::{JournalEntry, StateWrites};

impl Ctx {
    /// What [`keep_note`](Self::keep_note) last kept for the request that this `Ctx` serves.
    pub(crate) fn note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let entry = self.journal().get(self.scope.key.child("note").child(name))?;
        let JournalEntry::Value { value, .. } = &*entry else { return None };
        serde_json::from_str(&value.json).ok()
    }

    /// Queues the commit and does not wait for it. Whatever the run commits next comes after it.
    pub(crate) fn keep_note(&self, name: &str, note: &impl Serialize) {
        let Ok(json) = serde_json::to_string(note) else { return };
        let entry =
            JournalEntry::Value { value: StoredJson { json, ..StoredJson::default() }, state: StateWrites::new() };
        drop(self.commit_entries(vec![(self.scope.key.child("note").child(name), Some(Arc::new(entry)))]));
    }
}
