//! The default store.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;

use super::log::{Entry, Index, Log};
use super::{Change, ChangeKind, History, Query, Receipt, RunRecord, StateEntry, Trim};
use crate::board::Token;
use crate::clock::Time;
use crate::visibility::Reader;
use crate::wiring::hash_name;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Expired, Result};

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
            ChangeKind::Publish { .. } | ChangeKind::Claim(_) | ChangeKind::Retry(_) | ChangeKind::Bookkeeping => {}
            ChangeKind::Import(runs) => self.succeeded.entries.extend(runs.iter().cloned()),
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

    fn select(&mut self, query: &Query) -> Result<Vec<AnyArtifact>> {
        let unknown = |id: &ArtifactId| Error::UnknownArtifact(id.clone());
        let cursor = query.after.as_ref().map(|id| self.position_of(id).ok_or_else(|| unknown(id))).transpose()?;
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
        let before = |end: usize| positions.map_or(end, |positions| positions.partition_point(|at| *at < end));
        let (start, end) = match cursor {
            Some(cursor) if query.newest_first => (0, before(cursor)),
            _ => (cursor.map_or(0, |cursor| before(cursor + 1)), before(entries.len())),
        };
        let in_order = (start..end).map(|nth| if query.newest_first { end - 1 - nth } else { nth });
        let candidates = in_order.map(|nth| &entries[positions.map_or(nth, |positions| positions[nth])].artifact);
        Ok(candidates
            .filter(|artifact| query.admits(artifact))
            .take(query.limit.unwrap_or(usize::MAX))
            .cloned()
            .collect())
    }
}

/// Of a failure and its retry that ended in the same instant, the failure comes first.
fn in_order<'a>(
    failed: impl Iterator<Item = &'a RunRecord>,
    succeeded: impl Iterator<Item = &'a RunRecord>,
) -> Vec<RunRecord> {
    let mut runs: Vec<_> = failed.chain(succeeded).cloned().collect();
    runs.sort_by_key(|run| run.finished_at);
    runs
}

impl MemoryStore {
    pub(crate) fn commit(&self, change: &Change) -> Receipt {
        self.contents().commit(change)
    }

    pub(super) fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        self.contents().select(query)
    }

    pub(super) fn runs(&self) -> Vec<RunRecord> {
        let contents = self.contents();
        in_order(contents.failed.entries.iter(), contents.succeeded.entries.iter())
    }

    pub(super) fn history(&self, cascade: &CorrelationId) -> History {
        let contents = &mut *self.contents();
        let runs = in_order(contents.failed.of_cascade(cascade), contents.succeeded.of_cascade(cascade));
        let expired = contents.expired.of_cascade(cascade).cloned().collect();
        History { runs, expired, cancelled: contents.is_cancelled(cascade) }
    }

    pub(super) fn entry(&self, cascade: &CorrelationId, key: &str, reader: &Reader) -> Option<StateEntry> {
        let mut contents = self.contents();
        let own = contents.succeeded.of_cascade(cascade).rev().filter(|run| run.correlation_id() == cascade);
        own.filter_map(|run| run.entry(key)).find(|entry| reader.sees(&entry.visibility))
    }

    /// Gives the number of cascades that went.
    pub(crate) fn prune(&self, before: Time, is_unfinished: impl Fn(&CorrelationId) -> bool) -> usize {
        let Contents { artifacts, by_id, by_type, succeeded, failed, expired, cancelled } = &mut *self.contents();
        let published =
            artifacts.entries.iter().map(|it| (it.artifact.correlation_id(), it.artifact.header().created_at));
        let ran = succeeded
            .entries
            .iter()
            .chain(&failed.entries)
            .flat_map(|run| run.cascades().map(|id| (id, run.finished_at)));
        let mut old: HashSet<_> = published.clone().map(|(id, _)| id.clone()).filter(|id| !is_unfinished(id)).collect();
        published.chain(ran).filter(|(_, at)| *at >= before).for_each(|(id, _)| _ = old.remove(id));
        artifacts.remove(&old);
        succeeded.remove(&old);
        failed.remove(&old);
        expired.remove(&old);
        cancelled.remove(&old);
        (*by_id, *by_type) = Default::default();
        old.len()
    }

    /// Gives the number of artifacts that went.
    pub(crate) fn trim(&self, trim: &Trim<'_>) -> usize {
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
