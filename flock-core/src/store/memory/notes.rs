//! What the memory store knows of a cascade beside its artifacts and records.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{Contents, MemoryStore};
use crate::base::clock::Time;
use crate::data::record::{RunRecord, StateEntry};
use crate::data::visibility::ReaderIdentity;
use crate::store::history::Forgotten;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Visibility};

/// Most cascades have none.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) cancelled: bool,
    /// Whether the board has a loss in the cascade, which it keeps for as long as these notes last.
    pub(super) has_loss: bool,
    /// The cancellations that have stopped work which this cascade shared, each with its position.
    pub(super) stopped_by: Vec<(i64, CorrelationId)>,
    /// The publish that began the latest turn.
    pub(super) last_turn: Option<ArtifactId>,
    /// Those that began the turns before it. Only a rerun needs them, so they go once retention cuts the cascade.
    pub(super) earlier_turns: Vec<ArtifactId>,
    /// By key, the newest value of each visibility, oldest first.
    pub(super) state: BTreeMap<String, Vec<StateEntry>>,
    pub(super) trimmed: Option<Box<Trimmed>>,
}

/// What stands in for the entries that retention has dropped from a cascade.
#[derive(Default)]
pub(super) struct Trimmed {
    /// Every entry of the cascade before this position is gone.
    pub(super) before: i64,
    /// When the newest of the dropped artifacts was published.
    pub(super) last_published: Time,
    /// The cascade's first artifact without its value, which says who owns the cascade.
    pub(super) first_artifact: Option<AnyArtifact>,
    pub(super) forgotten: Forgotten,
}

impl Contents {
    pub(super) fn notes_mut(&mut self, cascade: &CorrelationId) -> &mut Notes {
        self.notes.entry(cascade.clone()).or_default()
    }

    pub(super) fn trimmed(&self, cascade: &CorrelationId) -> Option<&Trimmed> {
        self.notes.get(cascade)?.trimmed.as_deref()
    }

    pub(super) fn is_cancelled(&self, cascade: &CorrelationId) -> bool {
        self.notes.get(cascade).is_some_and(|notes| notes.cancelled)
    }

    /// The artifact that began a cascade, of which only the header may be left. The index must be up to date.
    pub(super) fn first_artifact_of(&self, cascade: &CorrelationId) -> Option<&AnyArtifact> {
        let dropped = self.trimmed(cascade).and_then(|trimmed| trimmed.first_artifact.as_ref());
        dropped.or_else(|| self.artifact(self.artifacts_by_cascade.own.of(cascade).next()?))
    }

    /// Keeps the state that a run has set.
    #[inline]
    pub(super) fn note_state(&mut self, run: &RunRecord) {
        let Some(metadata) = run.metadata.as_ref().filter(|_| run.failure.is_none()) else { return };
        let visibility = &metadata.state_visibility;
        for (key, json) in &metadata.state {
            let values = self.notes_mut(run.correlation_id()).state.entry(key.clone()).or_default();
            // An older value matters only to a reader who may not see this one.
            values.retain(|older| *visibility != Visibility::Public && older.visibility != *visibility);
            values.push(StateEntry { json: json.clone(), visibility: visibility.clone() });
        }
    }
}

impl MemoryStore {
    pub(in crate::store) fn is_cancelled(&self, cascade: &CorrelationId) -> bool {
        self.contents.lock().is_cancelled(cascade)
    }

    pub(in crate::store) fn last_turn(&self, cascade: &CorrelationId) -> Option<ArtifactId> {
        self.contents.lock().notes.get(cascade)?.last_turn.clone()
    }

    pub(in crate::store) fn turns(&self, cascade: &CorrelationId) -> HashSet<ArtifactId> {
        let contents = self.contents.lock();
        let notes = contents.notes.get(cascade).into_iter();
        notes.flat_map(|notes| notes.earlier_turns.iter().chain(&notes.last_turn)).cloned().collect()
    }

    pub(in crate::store) fn state_entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &ReaderIdentity,
    ) -> Option<StateEntry> {
        let contents = self.contents.lock();
        let values = contents.notes.get(cascade)?.state.get(key)?;
        values.iter().rfind(|value| reader.sees(&value.visibility)).cloned()
    }
}
