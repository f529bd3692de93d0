//! Finds the line of the record that an artifact comes of.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use flock_core::store::Query;
use flock_core::unstable::operating::Ledger;
use flock_core::{AnyArtifact, ArtifactId, Flock};
use lru::LruCache;
use parking_lot::Mutex;

use crate::reuse::{Note, line_in};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

/// Where a record's own line is to be had.
pub(super) enum RecordLines {
    /// In its id, when nothing is stored.
    InIds,
    /// In this map, which has the records of today's input by their ids.
    Today(Mutex<HashMap<ArtifactId, usize>>),
    /// In its note, for want of an input.
    Noted(Arc<Ledger>),
}

pub(super) struct Lines {
    records: RecordLines,
    recent: Mutex<LruCache<ArtifactId, Option<usize>>>,
}

impl Lines {
    pub(super) fn new(records: RecordLines) -> Self {
        Self { records, recent: Mutex::new(LruCache::new(REMEMBERED)) }
    }

    pub(super) fn add_record(&self, id: ArtifactId, line: usize) {
        if let RecordLines::Today(lines) = &self.records {
            lines.lock().insert(id, line);
        }
    }

    /// It remembers the answer, for the artifact's children.
    pub(super) async fn of(&self, flock: &Flock, artifact: &AnyArtifact) -> Option<usize> {
        let line = match self.of_record(artifact).await {
            Some(line) => Some(line),
            None => self.of_first(flock, artifact.parents()).await,
        };
        self.recent.lock().put(artifact.id().clone(), line);
        line
    }

    /// The line of the first of these artifacts that has one. Of an artifact's parents, the first counts likewise.
    pub(super) async fn of_first(&self, flock: &Flock, ids: &[ArtifactId]) -> Option<usize> {
        let mut seen = HashSet::new();
        for id in ids {
            let mut stack = vec![id.clone()];
            while let Some(id) = stack.pop() {
                let remembered = self.recent.lock().get(&id).copied();
                match remembered {
                    Some(Some(line)) => return Some(line),
                    None if seen.insert(id.clone()) => {}
                    _ => continue,
                }
                let Some(artifact) = flock.query(Query::new().ids([id])).await.ok()?.pop() else { continue };
                if let Some(line) = self.of_record(&artifact).await {
                    return Some(line);
                }
                stack.extend(artifact.parents().iter().rev().cloned());
            }
        }
        None
    }

    async fn of_record(&self, artifact: &AnyArtifact) -> Option<usize> {
        match &self.records {
            _ if artifact.produced_by() != "external" => None,
            RecordLines::InIds => line_in(artifact.id()),
            RecordLines::Today(lines) => lines.lock().get(artifact.id()).copied(),
            RecordLines::Noted(ledger) => match ledger.note_of(artifact).await.ok()? {
                Some(note) => serde_json::from_str::<Note>(&note).ok().map(|note| note.line),
                None => line_in(artifact.id()),
            },
        }
    }
}
