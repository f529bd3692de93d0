//! Finds the unfinished runs and waiting inputs, from the views in the store and from queries to the shards.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use futures_util::future::{join_all, try_join_all};

use super::entries::{from_json, is_unstorable, kind, of_kinds, store_error};
use super::messages::CascadeView;
use super::node::{ClusterNode, TRANSPORT_TIMEOUT};
use super::routing::is_gate_shard;
use super::stand_ins::CascadeEntries;
use crate::board::{GateId, Stall};
use crate::data::visibility::ReaderIdentity;
use crate::runtime::{ActiveRun, QuestionFilter, Unfinished, waiting_for};
use crate::store::shared::EntryFilter;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

/// How many shards are queried, and about how many stand-ins. The runs of any others are left out.
const MAX_QUERIED: usize = 100;

struct ShardViews {
    by_shard: Vec<Vec<CascadeView>>,
    /// The store shows work under way, even if no view has a run.
    is_active: bool,
    has_timers: bool,
}

/// The views of several shards, with each run and input counted once.
#[derive(Default)]
struct MergedViews {
    active_runs: usize,
    runs: Vec<ActiveRun>,
    stalls: Vec<Stall<ArtifactId>>,
}

impl MergedViews {
    /// Adds the views of one shard, in which work appears under each cascade and stand-in that it counts towards.
    fn add_shard(&mut self, views: Vec<CascadeView>, is_for_one_cascade: bool) {
        let counts = views.iter().map(|view| view.active_runs);
        let counted_runs = if is_for_one_cascade { counts.max().unwrap_or_default() } else { counts.sum() };
        let mut seen_runs = HashSet::default();
        let mut seen_inputs = HashSet::default();
        for view in views {
            for run in view.runs.into_iter().map(ActiveRun::from) {
                if seen_runs.insert((run.agent, run.inputs.clone())) {
                    self.runs.push(run);
                }
            }
            let stalls = view.stalls.into_iter().map(Stall::<ArtifactId>::from);
            for mut stall in stalls.filter(|stall| is_for_one_cascade || stall.cascade == view.cascade) {
                stall.artifacts.retain(|id| seen_inputs.insert((stall.gate, id.clone())));
                if !stall.artifacts.is_empty() {
                    self.stalls.push(stall);
                }
            }
        }
        self.active_runs += counted_runs.max(seen_runs.len());
    }
}

impl ClusterNode {
    /// What is left of one cascade, or of all. With a `reader`, only what that may see is listed.
    pub(super) async fn unfinished(
        &self,
        cascade: Option<&CorrelationId>,
        reader: Option<&ReaderIdentity>,
    ) -> Result<Unfinished> {
        self.check_reachable()?;
        if cascade.is_some_and(is_unstorable) {
            return Ok(Unfinished::default());
        }
        let ShardViews { by_shard, is_active, has_timers } = self.load_views(cascade).await?;
        let has_suspended_runs = by_shard.iter().flatten().any(|view| view.has_suspended_runs);
        let mut merged = MergedViews::default();
        for views in by_shard {
            merged.add_shard(views, cascade.is_some());
        }
        let active_runs = merged.active_runs.max(usize::from(is_active));
        // After the views, so that a run which is suspended meanwhile is in one or the other.
        let filter = QuestionFilter { cascade: cascade.cloned(), ..QuestionFilter::default() };
        let mut questions = self.open_questions(&filter).await?;
        let has_timed_call = has_timers && merged.stalls.iter().any(|stall| stall.cascade.is_call());
        // A suspended run with nothing to wait for has just been answered, and is about to execute.
        let has_lost_questions = has_suspended_runs && questions.is_empty() && !has_timed_call;
        let active_runs = active_runs.max(usize::from(has_lost_questions));
        let is_waiting = !merged.stalls.is_empty() || !questions.is_empty();
        if let Some(reader) = reader {
            self.retain_visible(&mut merged, reader).await?;
        } else if !self.runtime.services.is_isolated() {
            self.runtime.plan.flag_inputs_in_other_cascades(&mut merged.stalls);
        }
        let now = self.runtime.clock.now();
        let name_of = |agent: usize| self.runtime.agents[agent].name().clone();
        let mut waiting: Vec<_> = merged.stalls.into_iter().map(|stall| stall.into_waiting(name_of, now)).collect();
        questions.retain(|found| found.question.is_seen_by(reader));
        waiting.extend(questions.iter().map(|found| waiting_for(&found.question)));
        Ok(Unfinished { active_runs, is_waiting, runs: merged.runs, waiting })
    }

    /// What waits at these gates, which are sorted, with the artifacts from the store.
    pub(super) async fn stalls_at(&self, gates: &[GateId]) -> Result<Vec<Stall<AnyArtifact>>> {
        self.check_reachable()?;
        let mut merged = MergedViews::default();
        for views in self.load_views(None).await?.by_shard {
            merged.add_shard(views, false);
        }
        merged.stalls.retain(|stall| gates.binary_search(&stall.gate).is_ok());
        let ids: Vec<_> = merged.stalls.iter().flat_map(|stall| &stall.artifacts).collect();
        let artifacts = self.store().artifacts_by_ids(&ids).await?;
        let by_id: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();
        Ok(merged.stalls.into_iter().map(|stall| stall.map(|id| by_id.get(&id).copied().cloned())).collect())
    }

    fn check_reachable(&self) -> Result<()> {
        self.outage.lock().clone().map_or(Ok(()), |reason| Err(store_error(reason)))
    }

    async fn retain_visible(&self, merged: &mut MergedViews, reader: &ReaderIdentity) -> Result<()> {
        let mut ids: Vec<_> = merged.runs.iter().flat_map(|run| &run.inputs).collect();
        ids.extend(merged.stalls.iter().flat_map(|stall| &stall.artifacts));
        let mut artifacts = self.store().artifacts_by_ids(&ids).await?;
        artifacts.retain(|artifact| reader.sees(artifact.visibility()));
        let visible: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();

        merged.runs.retain(|run| run.inputs.iter().all(|id| visible.contains_key(id)));
        merged.stalls = std::mem::take(&mut merged.stalls)
            .into_iter()
            .map(|stall| stall.map(|id| visible.get(&id).copied().cloned()))
            .filter_map(|stall| stall.seen_by(reader))
            .map(Stall::by_id)
            .collect();
        Ok(())
    }

    /// Reads the committed views, and replaces those that may be out of date by what their shards answer.
    async fn load_views(&self, cascade: Option<&CorrelationId>) -> Result<ShardViews> {
        let search = EntryFilter { with_data: true, ..of_kinds(&kind::UNFINISHED) };
        let found = match cascade {
            Some(cascade) => self.find_with_stand_ins(vec![cascade.clone()], &search).await?,
            None => CascadeEntries { entries: self.find(search).await?, ..CascadeEntries::default() },
        };
        let mut by_shard = BTreeMap::<_, Vec<CascadeView>>::new();
        let mut shards_to_query = BTreeSet::new();
        let mut is_active = false;
        for entry in &found.entries {
            let is_entry_active = kind::ACTIVE.contains(&&*entry.kind);
            is_active |= is_entry_active;
            // What a gate shard holds of other cascades changes without a new view of this one.
            if (is_entry_active || is_gate_shard(&entry.owner)) && shards_to_query.len() < MAX_QUERIED {
                shards_to_query.insert(&entry.owner);
            }
            if entry.kind != kind::OUTBOX {
                by_shard.entry(&entry.owner).or_default().push(from_json(&entry.data)?);
            }
        }

        let unfinished = found.cascades();
        let stand_ins = found.members_by_stand_in.keys().filter(|stand_in| unfinished.contains(*stand_in));
        let cascades: Vec<_> = std::iter::once(cascade).chain(stand_ins.take(MAX_QUERIED).map(Some)).collect();
        let queries = Vec::from_iter(shards_to_query.iter().map(|shard| self.query_shard(shard, &cascades)));
        let answers = join_all(queries).await;
        for (shard, live_views) in shards_to_query.into_iter().zip(answers) {
            // A shard with no views has moved on since the store was read, and its work may be on the way to another
            // shard. Its committed views then stay.
            if !live_views.is_empty() {
                by_shard.insert(shard, live_views);
            }
        }
        let has_timers = found.entries.iter().any(|entry| entry.kind == kind::TIMED);
        Ok(ShardViews { by_shard: by_shard.into_values().collect(), is_active, has_timers })
    }

    /// A shard's current views of `cascades`. The list is empty unless the shard answers every query in time.
    async fn query_shard(&self, shard: &str, cascades: &[Option<&CorrelationId>]) -> Vec<CascadeView> {
        let queries = Vec::from_iter(cascades.iter().map(|cascade| self.transport.query_views(shard, *cascade)));
        match tokio::time::timeout(TRANSPORT_TIMEOUT, try_join_all(queries)).await {
            Ok(Ok(answers)) => answers.into_iter().flatten().collect(),
            _ => Vec::new(),
        }
    }
}
