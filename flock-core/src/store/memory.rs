//! The default store.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use super::log::{Entry, Index, Log};
use super::{Change, ChangeKind, Extent, History, Query, Receipt, RunRecord, StateEntry, Trim};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::board::{ArtifactRef, StandIns};
use crate::data::lineage::Lineage;
use crate::data::visibility::Reader;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Expired, Result, Withheld};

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
    withheld: Log<Withheld>,
    cancelled: Log<CorrelationId>,
    stopped: Log<Stop>,
    turns: Log<Turn>,
    /// Those that the lineages here name.
    stand_ins: StandIns,
}

/// A cascade has lost work to the cancellation of another.
struct Stop {
    cascade: CorrelationId,
    cause: CorrelationId,
}

/// A publish that found its cascade at rest.
struct Turn {
    cascade: CorrelationId,
    publish: ArtifactId,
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
        self.0.lock()
    }
}

impl Contents {
    fn commit(&mut self, change: &Change) -> Receipt {
        if let Some(position) = change.chosen_id().and_then(|id| self.position_of(id)) {
            return Receipt::Duplicate(self.artifacts.entries[position].artifact.clone());
        }
        let first = change.claimed_cascade().and_then(|cascade| {
            self.artifacts.of_cascade(cascade).find(|stored| stored.artifact.correlation_id() == cascade)
        });
        if first.is_some_and(|first| change.has_lost_cascade_to(&first.artifact)) {
            return Receipt::Taken;
        }
        if let Some(lineage) = change.chosen_lineage() {
            let cancelled = self.cancelled_among(lineage.cascades());
            if change.is_cancelled(|id| cancelled.contains(id)) {
                return Receipt::Cancelled;
            }
        }
        for artifact in change.artifacts() {
            self.stand_ins.learn(artifact.lineage());
            self.artifacts
                .entries
                .push_back(Stored { type_hash: artifact.header().info.name_hash, artifact: artifact.clone() });
        }
        for withheld in &change.withheld {
            self.withheld.entries.push_back(withheld.clone());
        }
        if let Some(publish) = change.turn() {
            let turn = Turn { cascade: publish.correlation_id().clone(), publish: publish.id().clone() };
            self.turns.entries.push_back(turn);
        }
        match &change.kind {
            ChangeKind::Publish(_) | ChangeKind::Claim(_) | ChangeKind::Retry(..) | ChangeKind::Bookkeeping => {}
            ChangeKind::Import(runs) => self.succeeded.entries.extend(runs.iter().cloned()),
            ChangeKind::Finish(_, run) if run.failure.is_some() => self.failed.entries.push_back(run.clone()),
            ChangeKind::Finish(_, run) => self.succeeded.entries.push_back(run.clone()),
            ChangeKind::Expire(expired) => self.expired.entries.push_back(expired.clone()),
            ChangeKind::Cancel(id) => self.cancelled.entries.push_back(id.clone()),
            ChangeKind::CancelEffects(cancel_effects) => {
                self.cancelled.entries.extend(cancel_effects.cancelled.iter().cloned());
                let stop =
                    |cascade: &CorrelationId| Stop { cascade: cascade.clone(), cause: cancel_effects.cause.clone() };
                self.stopped.entries.extend(cancel_effects.stopped.iter().map(stop));
            }
        }
        Receipt::Committed
    }

    fn position_of(&mut self, id: &ArtifactId) -> Option<usize> {
        self.by_id.find(&self.artifacts.entries, |stored| [stored.artifact.id().clone()], id).first().copied()
    }

    fn cancelled_among<'a>(&mut self, ids: impl IntoIterator<Item = &'a CorrelationId>) -> HashSet<CorrelationId> {
        ids.into_iter().filter(|id| self.cancelled.of_cascade(id).next().is_some()).cloned().collect()
    }

    /// Lets go of the stand-ins that no lineage names any more.
    fn sweep_stand_ins(&mut self) {
        if self.stand_ins.is_empty() {
            return;
        }
        let runs = self.succeeded.cascades().chain(self.failed.cascades());
        let used = self.artifacts.cascades().chain(runs).chain(self.expired.cascades());
        let used = used.chain(self.withheld.cascades()).collect();
        let gone = self.stand_ins.retain(&used);
        self.cancelled.remove(&gone);
        self.stopped.remove(&gone);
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

    pub(super) fn history(&self, cascade: &CorrelationId, extent: Extent) -> History {
        let Contents { succeeded, failed, expired, withheld, cancelled, stopped, stand_ins, .. } =
            &mut *self.contents();
        let cascades = stand_ins.with_stand_ins(cascade);
        let mut history = History {
            cancelled: cancelled.of_cascade(cascade).next().is_some(),
            stopped_by: stopped.of_cascades(&cascades).map(|stop| stop.cause.clone()).collect(),
            stand_ins: cascades[1..].iter().copied().cloned().collect(),
            ..History::default()
        };
        if extent == Extent::Whole || failed.of_cascades(&cascades).next().is_some() {
            history.runs = in_order(failed.of_cascades(&cascades), succeeded.of_cascades(&cascades));
            history.expired = expired.of_cascades(&cascades).cloned().collect();
            history.withheld = withheld.of_cascades(&cascades).cloned().collect();
        }
        history
    }

    pub(super) fn runs_shared_with(&self, cascades: &[&CorrelationId], since: Time) -> Vec<RunRecord> {
        let Contents { succeeded, failed, .. } = &mut *self.contents();
        let mut runs = Vec::new();
        for log in [succeeded, failed] {
            for cascade in cascades {
                runs.extend(log.shared_with(cascade).rev().take_while(|run| run.finished_at >= since).cloned());
            }
        }
        runs
    }

    pub(super) fn cancelled_among(&self, cascades: HashSet<&CorrelationId>) -> HashSet<CorrelationId> {
        self.contents().cancelled_among(cascades)
    }

    pub(super) fn last_turn(&self, cascade: &CorrelationId) -> Option<ArtifactId> {
        self.contents().turns.of_cascade(cascade).next_back().map(|turn| turn.publish.clone())
    }

    pub(super) fn entry(&self, cascade: &CorrelationId, key: &str, reader: &Reader) -> Option<StateEntry> {
        let mut contents = self.contents();
        let own = contents.succeeded.of_cascade(cascade).rev().filter(|run| run.correlation_id() == cascade);
        own.filter_map(|run| run.entry(key)).find(|entry| reader.sees(&entry.visibility))
    }

    /// Gives the number of cascades that went.
    pub(crate) fn prune(&self, before: Time, is_unfinished: impl Fn(&CorrelationId) -> bool) -> usize {
        let contents = &mut *self.contents();
        let Contents { artifacts, by_id, by_type, succeeded, failed, expired, cancelled, stopped, .. } = contents;
        let published = artifacts.entries.iter().map(|stored| &stored.artifact);
        let cascades = published.clone().map(AnyArtifact::correlation_id);
        let mut old: HashSet<_> = cascades.filter(|id| !is_unfinished(id)).cloned().collect();
        let recently_published = published.filter(|it| it.header().created_at >= before);
        let recent_runs = succeeded.entries.iter().chain(&failed.entries).filter(|run| run.finished_at >= before);
        let recently_run = Lineage::real_cascades(recent_runs.map(|run| &*run.lineage));
        for id in recently_published.map(AnyArtifact::correlation_id).chain(recently_run) {
            old.remove(id);
        }
        artifacts.remove(&old);
        succeeded.remove(&old);
        failed.remove(&old);
        expired.remove(&old);
        cancelled.remove(&old);
        stopped.remove(&old);
        (*by_id, *by_type) = Default::default();
        contents.withheld.remove(&old);
        contents.turns.remove(&old);
        contents.stand_ins.remove_members(&old);
        contents.sweep_stand_ins();
        old.len()
    }

    /// Gives the number of artifacts that went.
    pub(crate) fn trim(&self, trim: &Trim<'_>) -> usize {
        let contents = &mut *self.contents();
        let stand_ins = &contents.stand_ins;
        // What a stand-in has is kept for any of its members, which are asked only once.
        let asked = RefCell::new(HashMap::default());
        let has_unfinished_member = |id: &CorrelationId| {
            let ask = || stand_ins.behind(id).into_iter().any(trim.is_unfinished);
            stand_ins.is_stand_in(id) && *asked.borrow_mut().entry(id.clone()).or_insert_with(ask)
        };
        let trim = &Trim { is_unfinished: &|id| (trim.is_unfinished)(id) || has_unfinished_member(id), ..*trim };
        contents.succeeded.trim(trim);
        contents.failed.trim(trim);
        contents.expired.trim(trim);
        contents.withheld.trim(trim);
        contents.cancelled.trim(trim);
        contents.stopped.trim(trim);
        contents.turns.trim(trim);
        let forgotten = contents.artifacts.trim(trim);
        if forgotten > 0 {
            (contents.by_id, contents.by_type) = Default::default();
            contents.sweep_stand_ins();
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
        self.artifact.lineage().cascades()
    }
}

impl Entry for RunRecord {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl Entry for Expired {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl Entry for Withheld {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.lineage.cascades()
    }
}

impl Entry for Stop {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade)
    }
}

impl Entry for Turn {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade)
    }
}

impl Entry for CorrelationId {
    fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(self)
    }
}
