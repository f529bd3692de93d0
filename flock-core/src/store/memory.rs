//! The default store.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::log::{Entry, Index, Log};
use super::{Change, ChangeKind, History, Query, Receipt, RunRecord, Store, Trim};
use crate::board::Token;
use crate::wiring::hash_name;
use crate::{AnyArtifact, ArtifactId, BoxError, CorrelationId, Expired};

/// Keeps everything in this process, until it ends or [`Retention`](crate::Retention) lets go.
#[derive(Default)]
pub struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    artifacts: Log<Stored>,
    by_id: Index<ArtifactId>,
    by_type: Index<u64>,
    // Each kind has its own bound, so that a flood of successes cannot make a failed cascade look completed.
    succeeded: Log<RunRecord>,
    failed: Log<RunRecord>,
    expired: Log<Expired>,
    cancelled: Log<CorrelationId>,
}

struct Stored {
    /// Beside the pointer, so that indexing by type touches no artifact.
    type_hash: u64,
    artifact: AnyArtifact,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    fn commit(&mut self, change: &Change) -> Receipt {
        if let Some(position) = change.chosen_id().and_then(|id| self.position_of(id)) {
            return Receipt::Duplicate(self.artifacts.entries[position].artifact.clone());
        }
        if change.chosen_cascade().is_some_and(|id| self.is_cancelled(id)) {
            return Receipt::Cancelled;
        }
        for artifact in change.artifacts() {
            self.artifacts
                .entries
                .push_back(Stored { type_hash: artifact.header().info.name_hash, artifact: artifact.clone() });
        }
        match &change.kind {
            ChangeKind::Publish { .. } => {}
            ChangeKind::Finish(_, run) if run.failure.is_some() => self.failed.entries.push_back(run.clone()),
            ChangeKind::Finish(_, run) => self.succeeded.entries.push_back(run.clone()),
            ChangeKind::Expire(expired) => self.expired.entries.push_back(expired.clone()),
            ChangeKind::Cancel(id) => self.cancelled.entries.push_back(id.clone()),
        }
        Receipt::Committed
    }

    fn position_of(&mut self, id: &ArtifactId) -> Option<usize> {
        self.by_id.find(&self.artifacts.entries, |stored| [stored.artifact.id().clone()], id).first().copied()
    }

    fn is_cancelled(&mut self, id: &CorrelationId) -> bool {
        self.cancelled.of_cascade(id).next().is_some()
    }

    fn select(&mut self, query: &Query) -> Vec<AnyArtifact> {
        let listed = query.ids.as_ref().map(|ids| {
            let mut positions: Vec<_> = ids.iter().filter_map(|id| self.position_of(id)).collect();
            positions.sort_unstable();
            positions.dedup();
            positions
        });
        let (entries, positions) = match (&listed, &query.correlation_id, &query.types[..]) {
            (Some(positions), ..) => (&self.artifacts.entries, Some(&positions[..])),
            (_, Some(id), _) => {
                let (entries, positions) = self.artifacts.positions_of(id);
                (entries, Some(positions))
            }
            (_, _, [name]) => {
                let entries = &self.artifacts.entries;
                (entries, Some(self.by_type.find(entries, |stored| [stored.type_hash], &hash_name(name))))
            }
            _ => (&self.artifacts.entries, None),
        };
        let count = positions.map_or(entries.len(), <[usize]>::len);
        let in_order = (0..count).map(|nth| if query.newest_first { count - 1 - nth } else { nth });
        let candidates = in_order.map(|nth| &entries[positions.map_or(nth, |positions| positions[nth])].artifact);
        candidates.filter(|artifact| query.admits(artifact)).take(query.limit.unwrap_or(usize::MAX)).cloned().collect()
    }
}

impl Store for MemoryStore {
    async fn commit(&self, changes: &[Change]) -> Result<Vec<Receipt>, BoxError> {
        let mut contents = self.contents();
        Ok(changes.iter().map(|change| contents.commit(change)).collect())
    }

    fn commit_now(&self, change: &Change) -> Option<Receipt> {
        Some(self.contents().commit(change))
    }

    async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>, BoxError> {
        Ok(self.contents().select(query))
    }

    async fn history(&self, cascade: &CorrelationId) -> Result<History, BoxError> {
        let contents = &mut *self.contents();
        let mut runs: Vec<_> =
            contents.succeeded.of_cascade(cascade).chain(contents.failed.of_cascade(cascade)).cloned().collect();
        runs.sort_by_key(|run| run.finished_at);
        let expired = contents.expired.of_cascade(cascade).cloned().collect();
        Ok(History { runs, expired, cancelled: contents.is_cancelled(cascade) })
    }

    fn trim(&self, trim: &Trim<'_>) -> usize {
        let contents = &mut *self.contents();
        contents.succeeded.trim(trim);
        contents.failed.trim(trim);
        contents.expired.trim(trim);
        contents.cancelled.trim(trim);
        let forgotten = contents.artifacts.trim(trim);
        if forgotten > 0 {
            (contents.by_id, contents.by_type) = Default::default();
        }
        forgotten
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore")
            .field("artifacts", &self.contents().artifacts.entries.len())
            .finish_non_exhaustive()
    }
}

impl Entry for Stored {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.artifact.trail().cascades()
    }
}

impl Entry for RunRecord {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.trail.cascades()
    }
}

impl Entry for Expired {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.trail.cascades()
    }
}

impl Entry for CorrelationId {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(self)
    }
}
