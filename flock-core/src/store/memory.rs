//! The default store, which keeps artifacts and records in memory without serialising them.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use super::log::{Index, Log, LogEntry};
use super::{Change, ChangeKind, History, HistoryExtent, Query, Receipt, RunRecord, StateEntry, TrimRequest};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::board::{ArtifactRef, StandIns};
use crate::data::lineage::Lineage;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Expired, Result, Withheld};

/// Keeps everything in this process, until the process ends or [`Retention`](crate::Retention) drops it.
#[derive(Default)]
pub struct MemoryStore(Mutex<Logs>);

#[derive(Default)]
struct Logs {
    artifacts: Log<TypedArtifact>,
    by_id: Index<ArtifactId>,
    /// Keyed by the hash of the type's name.
    by_type: Index<u64>,
    // Each log is trimmed on its own, so that a flood of successes cannot make a failed cascade look completed.
    succeeded: Log<RunRecord>,
    failed: Log<RunRecord>,
    expired: Log<Expired>,
    withheld: Log<Withheld>,
    cancelled: Log<CorrelationId>,
    stopped: Log<StoppedWork>,
    turns: Log<TurnStart>,
    /// The stand-in cascades that the stored lineages name.
    stand_ins: StandIns,
}

/// Records that the cancellation of `cause` stopped work that `cascade` shared with it.
struct StoppedWork {
    cascade: CorrelationId,
    cause: CorrelationId,
}

/// Records the publish that began a turn of a cascade.
struct TurnStart {
    cascade: CorrelationId,
    publish: ArtifactId,
}

struct TypedArtifact {
    /// A copy from the artifact's header, so that indexing by type follows no pointer.
    type_hash: u64,
    artifact: AnyArtifact,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn logs(&self) -> MutexGuard<'_, Logs> {
        self.0.lock()
    }
}

impl Logs {
    fn commit(&mut self, change: &Change) -> Receipt {
        if let Some(position) = change.chosen_id().and_then(|id| self.position_of(id)) {
            return Receipt::Duplicate(self.artifacts.entries[position].artifact.clone());
        }
        let first = change.cascade_to_begin().and_then(|cascade| {
            self.artifacts.of_cascade(cascade).find(|stored| stored.artifact.correlation_id() == cascade)
        });
        if first.is_some_and(|first| change.has_lost_cascade_to(&first.artifact)) {
            return Receipt::CascadeTaken;
        }
        if let Some(lineage) = change.continued_lineage() {
            let cancelled = self.cancelled_among(lineage.cascades());
            if change.is_cancelled(|id| cancelled.contains(id)) {
                return Receipt::Cancelled;
            }
        }
        self.append(change);
        Receipt::Committed
    }

    fn append(&mut self, change: &Change) {
        for artifact in change.artifacts() {
            self.stand_ins.add_from_lineage(artifact.lineage());
            let type_hash = artifact.header().info.name_hash;
            self.artifacts.entries.push_back(TypedArtifact { type_hash, artifact: artifact.clone() });
        }
        for withheld in &change.withheld {
            self.withheld.entries.push_back(withheld.clone());
        }
        if let Some(publish) = change.turn_start() {
            let turn = TurnStart { cascade: publish.correlation_id().clone(), publish: publish.id().clone() };
            self.turns.entries.push_back(turn);
        }
        match &change.kind {
            ChangeKind::Publish(_)
            | ChangeKind::Claim(_)
            | ChangeKind::Retry(..)
            | ChangeKind::Delivered(_)
            | ChangeKind::Bookkeeping => {}
            ChangeKind::Import(runs) => self.succeeded.entries.extend(runs.iter().cloned()),
            ChangeKind::Finish(_, run) if run.failure.is_some() => self.failed.entries.push_back(run.clone()),
            ChangeKind::Finish(_, run) => self.succeeded.entries.push_back(run.clone()),
            ChangeKind::Expire(expired) => self.expired.entries.push_back(expired.clone()),
            ChangeKind::Cancel(id) => self.cancelled.entries.push_back(id.clone()),
            ChangeKind::CancelEffects(effects) => {
                self.cancelled.entries.extend(effects.cancelled.iter().cloned());
                for cascade in &effects.stopped {
                    let stopped = StoppedWork { cascade: cascade.clone(), cause: effects.cause.clone() };
                    self.stopped.entries.push_back(stopped);
                }
            }
        }
    }

    fn reset_artifact_indexes(&mut self) {
        self.by_id = Index::default();
        self.by_type = Index::default();
    }

    fn position_of(&mut self, id: &ArtifactId) -> Option<usize> {
        self.by_id.find(&self.artifacts.entries, |stored| [stored.artifact.id().clone()], id).first().copied()
    }

    fn cancelled_among<'a>(&mut self, ids: impl IntoIterator<Item = &'a CorrelationId>) -> HashSet<CorrelationId> {
        ids.into_iter().filter(|id| self.cancelled.of_cascade(id).next().is_some()).cloned().collect()
    }

    /// Removes the stand-in cascades that no lineage names any more, with their records.
    fn remove_unused_stand_ins(&mut self) {
        if self.stand_ins.is_empty() {
            return;
        }
        let runs = self.succeeded.cascades().chain(self.failed.cascades());
        let used = self.artifacts.cascades().chain(runs).chain(self.expired.cascades());
        let used = used.chain(self.withheld.cascades()).collect();
        let unused = self.stand_ins.retain(&used);
        self.cancelled.remove(&unused);
        self.stopped.remove(&unused);
    }

    fn select(&mut self, query: &Query) -> Result<Vec<AnyArtifact>> {
        let cursor = match &query.after {
            Some(id) => Some(self.position_of(id).ok_or_else(|| Error::UnknownArtifact(id.clone()))?),
            None => None,
        };
        let positions_of_ids = query.ids.as_ref().map(|ids| {
            let mut positions: Vec<_> = ids.iter().filter_map(|id| self.position_of(id)).collect();
            positions.sort_unstable();
            positions.dedup();
            positions
        });

        // The ascending positions of the candidates, from the narrowest index. With `None`, every artifact is one.
        let (entries, positions) = if let Some(positions) = &positions_of_ids {
            (&self.artifacts.entries, Some(&positions[..]))
        } else if let Some(cascade) = &query.correlation_id {
            let (entries, positions) = self.artifacts.positions_of(cascade);
            (entries, Some(positions))
        } else if let [type_name] = &query.types[..] {
            let entries = &self.artifacts.entries;
            (entries, Some(self.by_type.find(entries, |stored| [stored.type_hash], &hash_name(type_name))))
        } else {
            (&self.artifacts.entries, None)
        };
        let candidate = |nth: usize| &entries[positions.map_or(nth, |positions| positions[nth])].artifact;
        let candidates_before =
            |end: usize| positions.map_or(end, |positions| positions.partition_point(|at| *at < end));

        let (start, end) = match cursor {
            Some(cursor) if query.newest_first => (0, candidates_before(cursor)),
            Some(cursor) => (candidates_before(cursor + 1), candidates_before(entries.len())),
            None => (0, candidates_before(entries.len())),
        };
        // `start` is 0 whenever the order is reversed.
        let order = (start..end).map(|nth| if query.newest_first { end - 1 - nth } else { nth });
        let admitted = order.map(candidate).filter(|artifact| query.admits(artifact));
        Ok(admitted.take(query.limit.unwrap_or(usize::MAX)).cloned().collect())
    }

    /// The finished cascades in which nothing was published and no run ended at `before` or later.
    fn old_cascades(&self, before: Time, is_unfinished: impl Fn(&CorrelationId) -> bool) -> HashSet<CorrelationId> {
        let artifacts = self.artifacts.entries.iter().map(|stored| &stored.artifact);
        let cascades = artifacts.clone().map(AnyArtifact::correlation_id);
        let mut old: HashSet<_> = cascades.filter(|id| !is_unfinished(id)).cloned().collect();
        let recent_artifacts = artifacts.filter(|artifact| artifact.header().created_at >= before);
        let runs = self.succeeded.entries.iter().chain(&self.failed.entries);
        let recent_runs = runs.filter(|run| run.finished_at >= before);
        let recently_run = Lineage::real_cascades(recent_runs.map(|run| &*run.lineage));
        for id in recent_artifacts.map(AnyArtifact::correlation_id).chain(recently_run) {
            old.remove(id);
        }
        old
    }
}

/// Merges runs by the time that they ended. If a failure and its retry ended at the same instant, the failure is first.
fn merge_runs<'a>(
    failed: impl Iterator<Item = &'a RunRecord>,
    succeeded: impl Iterator<Item = &'a RunRecord>,
) -> Vec<RunRecord> {
    let mut runs: Vec<_> = failed.chain(succeeded).cloned().collect();
    runs.sort_by_key(|run| run.finished_at);
    runs
}

impl MemoryStore {
    pub(crate) fn commit(&self, change: &Change) -> Receipt {
        self.logs().commit(change)
    }

    pub(super) fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        self.logs().select(query)
    }

    pub(super) fn runs(&self) -> Vec<RunRecord> {
        let logs = self.logs();
        merge_runs(logs.failed.entries.iter(), logs.succeeded.entries.iter())
    }

    pub(super) fn history(&self, cascade: &CorrelationId, extent: HistoryExtent) -> History {
        let Logs { succeeded, failed, expired, withheld, cancelled, stopped, stand_ins, .. } = &mut *self.logs();
        // The first is `cascade` itself.
        let cascades = stand_ins.with_stand_ins(cascade);
        let mut history = History {
            cancelled: cancelled.of_cascade(cascade).next().is_some(),
            stopped_by: stopped.of_cascades(&cascades).map(|stop| stop.cause.clone()).collect(),
            stand_ins: cascades[1..].iter().copied().cloned().collect(),
            ..History::default()
        };
        if extent == HistoryExtent::Whole || failed.of_cascades(&cascades).next().is_some() {
            history.runs = merge_runs(failed.of_cascades(&cascades), succeeded.of_cascades(&cascades));
            history.expired = expired.of_cascades(&cascades).cloned().collect();
            history.withheld = withheld.of_cascades(&cascades).cloned().collect();
        }
        history
    }

    pub(super) fn runs_shared_with(&self, cascades: &[&CorrelationId], since: Time) -> Vec<RunRecord> {
        let Logs { succeeded, failed, .. } = &mut *self.logs();
        let mut runs = Vec::new();
        for log in [succeeded, failed] {
            for cascade in cascades {
                runs.extend(log.shared_with(cascade).rev().take_while(|run| run.finished_at >= since).cloned());
            }
        }
        runs
    }

    pub(super) fn cancelled_among(&self, cascades: HashSet<&CorrelationId>) -> HashSet<CorrelationId> {
        self.logs().cancelled_among(cascades)
    }

    pub(super) fn last_turn(&self, cascade: &CorrelationId) -> Option<ArtifactId> {
        self.logs().turns.of_cascade(cascade).next_back().map(|turn| turn.publish.clone())
    }

    pub(super) fn state_entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &ReaderIdentity,
    ) -> Option<StateEntry> {
        let mut logs = self.logs();
        let own_runs = logs.succeeded.of_cascade(cascade).rev().filter(|run| run.correlation_id() == cascade);
        own_runs.filter_map(|run| run.state_entry(key)).find(|entry| reader.sees(&entry.visibility))
    }

    /// Removes the finished cascades in which nothing has happened since `before`, and returns how many.
    pub(crate) fn prune(&self, before: Time, is_unfinished: impl Fn(&CorrelationId) -> bool) -> usize {
        let logs = &mut *self.logs();
        let old = logs.old_cascades(before, &is_unfinished);
        logs.artifacts.remove(&old);
        logs.succeeded.remove(&old);
        logs.failed.remove(&old);
        logs.expired.remove(&old);
        logs.cancelled.remove(&old);
        logs.stopped.remove(&old);
        logs.reset_artifact_indexes();
        logs.withheld.remove(&old);
        logs.turns.remove(&old);
        logs.stand_ins.remove_members(&old);
        logs.remove_unused_stand_ins();
        old.len()
    }

    /// Trims every log, and returns how many artifacts were dropped.
    pub(crate) fn trim(&self, trim: &TrimRequest<'_>) -> usize {
        let logs = &mut *self.logs();
        let stand_ins = &logs.stand_ins;
        // A stand-in cascade's entries are kept while any member is unfinished. Each one's members are checked once.
        let cache = RefCell::new(HashMap::default());
        let has_unfinished_member = |id: &CorrelationId| {
            let check_members = || stand_ins.real_cascades_behind(id).into_iter().any(trim.is_unfinished);
            stand_ins.is_stand_in(id) && *cache.borrow_mut().entry(id.clone()).or_insert_with(check_members)
        };
        let trim = &TrimRequest { is_unfinished: &|id| (trim.is_unfinished)(id) || has_unfinished_member(id), ..*trim };
        logs.succeeded.trim(trim);
        logs.failed.trim(trim);
        logs.expired.trim(trim);
        logs.withheld.trim(trim);
        logs.cancelled.trim(trim);
        logs.stopped.trim(trim);
        logs.turns.trim(trim);
        let dropped = logs.artifacts.trim(trim);
        if dropped > 0 {
            logs.reset_artifact_indexes();
            logs.remove_unused_stand_ins();
        }
        dropped
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore").field("artifacts", &self.logs().artifacts.entries.len()).finish_non_exhaustive()
    }
}

impl LogEntry for TypedArtifact {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.artifact.lineage().cascades()
    }
}

impl LogEntry for RunRecord {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl LogEntry for Expired {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl LogEntry for Withheld {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl LogEntry for StoppedWork {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade)
    }
}

impl LogEntry for TurnStart {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade)
    }
}

impl LogEntry for CorrelationId {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(self)
    }
}
