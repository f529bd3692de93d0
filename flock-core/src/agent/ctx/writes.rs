//! An attempt's writes other than its outputs: cascade state and reasoning. They are committed with the outputs, or not
//! at all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};

use super::Ctx;
use super::observer::Action;
use crate::data::reads::Read;
use crate::data::text_limit::check_text;
use crate::data::types::validate::validate;
use crate::data::types::versions::writing::write_checked;
use crate::data::types::versions::{self, StoredJson};
use crate::{Error, Result, Visibility};

const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_REASONING_BYTES: usize = 1 << 18;

/// What an attempt has written so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct PendingWrites {
    /// The values from [`Ctx::set`], by key.
    pub(crate) state: BTreeMap<String, StoredJson>,
    /// The keys of `state`, each time that one was set.
    pub(crate) set_keys: Vec<String>,
    pub(crate) reasoning: String,
    /// What components have added to the prompt.
    pub(crate) instructions: Vec<String>,
}

impl PendingWrites {
    fn set(&mut self, key: &str, value: StoredJson) {
        self.state.insert(key.to_owned(), value);
        self.set_keys.push(key.to_owned());
    }
}

/// Shared by the clones of a `Ctx`, and emptied when the attempt ends.
pub(crate) type SharedWrites = Arc<Mutex<Option<PendingWrites>>>;

impl Ctx {
    /// A `Ctx` for an attempt that starts with `writes`.
    pub(crate) fn with_writes(&self, writes: PendingWrites) -> Self {
        Self { writes: Some(Arc::new(Mutex::new(Some(writes)))), ..self.clone() }
    }

    /// Calls `edit` on the pending writes. Returns `None` once the attempt has ended.
    pub(crate) fn edit_writes<R>(&self, edit: impl FnOnce(&mut PendingWrites) -> R) -> Option<R> {
        self.writes.as_ref()?.lock().as_mut().map(edit)
    }

    /// Takes the pending writes. Clones of this `Ctx` that outlive the attempt can then write nothing.
    pub(crate) fn close_writes(&self) -> PendingWrites {
        let taken = self.writes.as_ref().and_then(|writes| writes.lock().take());
        taken.unwrap_or_default()
    }

    /// Sets a value in the state of this cascade. It is committed if this run succeeds, and can be read by the agents
    /// that may see all that this run has read. A key has 1 to 512 bytes, and a value at most 1 MB of JSON.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the key is empty or too long, and [`Error::TooLarge`] if the value is too long.
    /// - [`Error::Invalid`] if a Flock type in the value breaks a field rule or, on a durable store, cannot read back
    ///   what it writes.
    /// - [`Error::Other`] if the value cannot be written as JSON.
    /// - [`Error::AttemptEnded`] outside an attempt, as in a task that has outlived it.
    #[doc(alias("memory", "session state"))]
    pub fn set<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<()> {
        check_text("a key", key).map_err(Error::InvalidArgument)?;
        validate("state value", &value)?;
        let value = if self.services.store().durable().is_some() {
            write_checked(value)?
        } else {
            let json = serde_json::to_string(value).map_err(|error| Error::Other(error.into()))?;
            StoredJson { json, ..StoredJson::default() }
        };
        if value.json.len() > MAX_VALUE_BYTES {
            return Err(Error::TooLarge { what: format!("the value of {key:?}"), max_bytes: MAX_VALUE_BYTES });
        }
        self.tell_observer(Action::SetState(key, &value));
        let stored = self.edit_writes(|writes| writes.set(key, value));
        stored.ok_or_else(|| Error::AttemptEnded { key: key.to_owned() })
    }

    /// The value that this run has set, or else the last that was committed in this cascade and that it may see.
    /// The Flock types in a stored value are migrated.
    ///
    /// # Errors
    ///
    /// [`Error::StateMismatch`] if the value is not a `T`, and [`Error::Store`] if the store cannot be read.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let found = self.visible_state(key).await?;
        self.tell_observer(Action::ReadState(key, found.as_ref().map(|(value, _)| value)));
        let Some((value, visibility)) = found else { return Ok(None) };
        self.note_seen(&visibility);
        let parse = |json: &str| serde_json::from_str(json);
        let parsed = match self.services.store().durable() {
            Some(_) => versions::read(&value, None, parse, serde_json::Error::custom),
            None => parse(&value.json),
        };
        parsed.map(Some).map_err(|source| Error::StateMismatch {
            key: key.to_owned(),
            type_name: std::any::type_name::<T>(),
            source,
        })
    }

    /// What [`get`](Self::get) would parse, and what a read of it adds to the run's visibility. It records no read.
    pub(crate) async fn visible_state(&self, key: &str) -> Result<Option<(StoredJson, Visibility)>> {
        if let Some(own) = self.edit_writes(|writes| writes.state.get(key).cloned()).flatten() {
            return Ok(Some((own, Visibility::Public)));
        }
        self.note_read(Read::State(key.to_owned()));
        let reader = self.reader();
        let entry = self.services.store().state_entry(self.correlation_id(), key, &reader).await?;
        Ok(entry.filter(|entry| reader.sees(&entry.visibility)).map(|entry| (entry.json, entry.visibility)))
    }

    /// A moment in the attempt, for [`state_since`](Self::state_since).
    pub(crate) fn state_mark(&self) -> usize {
        self.edit_writes(|writes| writes.set_keys.len()).unwrap_or_default()
    }

    /// The state that has been set since `mark`.
    pub(crate) fn state_since(&self, mark: usize) -> BTreeMap<String, StoredJson> {
        let since = |writes: &mut PendingWrites| {
            let keys: BTreeSet<_> = writes.set_keys.iter().skip(mark).collect();
            keys.into_iter().filter_map(|key| Some((key.clone(), writes.state.get(key)?.clone()))).collect()
        };
        self.edit_writes(since).unwrap_or_default()
    }

    /// Sets what a piece of work had set, which is now read from the journal and not done again.
    pub(crate) fn set_again(&self, state: &BTreeMap<String, StoredJson>) {
        for (key, value) in state {
            self.edit_writes(|writes| writes.set(key, value.clone()));
        }
    }

    pub(crate) fn add_reasoning(&self, text: &str) {
        self.edit_writes(|PendingWrites { reasoning, .. }| {
            if !reasoning.is_empty() {
                reasoning.push_str("\n\n");
            }
            reasoning.push_str(text);
            reasoning.truncate(reasoning.floor_char_boundary(MAX_REASONING_BYTES));
        });
    }
}
