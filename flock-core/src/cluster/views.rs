//! What is unfinished, from what the shards have committed and from those that can say more.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use futures_util::future::{join_all, try_join_all};

use super::messages::CascadeView;
use super::routing::is_of_gate;
use super::stand_ins::Found;
use super::{Node, PATIENCE, from_json, kind, of_kinds};
use crate::board::Stall;
use crate::data::visibility::Reader;
use crate::runtime::{ActiveRun, Unfinished};
use crate::store::shared::Search;
use crate::{ArtifactId, CorrelationId, Error, Result};

/// Beyond so many shards, runs are left out.
const MAX_ASKED: usize = 100;

impl Node {
    pub(super) async fn unfinished(&self, of: Option<&CorrelationId>, reader: Option<&Reader>) -> Result<Unfinished> {
        if let Some(why) = self.outage.lock().clone() {
            return Err(Error::Store(why.into()));
        }
        if of.is_some_and(|id| id.with_text(|id| id.contains('\0'))) {
            return Ok(Unfinished::default());
        }
        let (shards, is_busy) = self.views(of).await?;
        let (mut active_runs, mut runs, mut stalls) = (0, Vec::new(), Vec::new());
        for views in shards {
            // Work is in the view of each cascade and stand-in that it counts towards.
            let counted = views.iter().map(|view| view.active_runs);
            let at_least = if of.is_some() { counted.max().unwrap_or_default() } else { counted.sum() };
            let (mut seen_runs, mut seen_inputs) = (HashSet::default(), HashSet::default());
            for view in views {
                let its_runs = view.runs.into_iter().map(ActiveRun::from);
                runs.extend(its_runs.filter(|run| seen_runs.insert((run.agent, run.inputs.clone()))));
                let its_stalls = view.stalls.into_iter().map(Stall::<ArtifactId>::from);
                for mut stall in its_stalls.filter(|stall| of.is_some() || stall.cascade == view.cascade) {
                    stall.artifacts.retain(|id| seen_inputs.insert((stall.gate, id.clone())));
                    stalls.extend((!stall.artifacts.is_empty()).then_some(stall));
                }
            }
            active_runs += at_least.max(seen_runs.len());
        }
        let active_runs = active_runs.max(is_busy.into());
        let is_waiting = !stalls.is_empty();
        if let Some(reader) = reader {
            let ids = runs.iter().flat_map(|run| &run.inputs).chain(stalls.iter().flat_map(|stall| &stall.artifacts));
            let mut seen = self.store().by_ids(&Vec::from_iter(ids)).await?;
            seen.retain(|artifact| reader.sees(artifact.visibility()));
            let seen: HashMap<_, _> = seen.iter().map(|artifact| (artifact.id(), artifact)).collect();
            runs.retain(|run| run.inputs.iter().all(|id| seen.contains_key(id)));
            let loaded = stalls.into_iter().map(|stall| stall.map(|id| seen.get(&id).copied().cloned()));
            stalls = loaded.filter_map(|stall| stall.seen_by(reader)).map(Stall::by_id).collect();
        } else if !self.runtime.services.is_isolated() {
            self.runtime.plan.note_other_cascades(&mut stalls);
        }
        let (now, name_of) = (self.runtime.clock.now(), |agent: usize| self.runtime.agents[agent].name().clone());
        let waiting = stalls.into_iter().map(|stall| stall.into_waiting(name_of, now)).collect();
        Ok(Unfinished { active_runs, is_waiting, runs, waiting })
    }

    /// By shard, and whether the store says that work is under way.
    async fn views(&self, of: Option<&CorrelationId>) -> Result<(Vec<Vec<CascadeView>>, bool)> {
        let search = Search { with_data: true, ..of_kinds(&kind::UNFINISHED) };
        let found = match of {
            Some(id) => self.find_for(vec![id.clone()], &search).await?,
            None => Found { entries: self.find(search).await?, ..Found::default() },
        };
        let (mut views, mut outdated, mut is_busy) = (BTreeMap::<_, Vec<CascadeView>>::new(), BTreeSet::new(), false);
        for entry in &found.entries {
            let is_at_work = [kind::OUTBOX, kind::BUSY].contains(&&*entry.kind);
            is_busy |= is_at_work;
            // What a gate holds of other cascades changes without a new view of this one.
            if (is_at_work || is_of_gate(&entry.owner)) && outdated.len() < MAX_ASKED {
                outdated.insert(&entry.owner);
            }
            if entry.kind != kind::OUTBOX {
                views.entry(&entry.owner).or_default().push(from_json(&entry.data)?);
            }
        }
        let with_entries = found.with_entries();
        let stand_ins = found.members_of.keys().filter(|id| with_entries.contains(*id));
        let subjects: Vec<_> = std::iter::once(of).chain(stand_ins.take(MAX_ASKED).map(Some)).collect();
        let answers = join_all(Vec::from_iter(outdated.iter().map(|shard| self.ask(shard, &subjects)))).await;
        for (shard, live) in outdated.into_iter().zip(answers) {
            // With none, the shard has moved on since the store was read, and what has left it is on its way.
            if !live.is_empty() {
                views.insert(shard, live);
            }
        }
        Ok((views.into_values().collect(), is_busy))
    }

    /// Nothing, unless the shard answers about every subject in time.
    async fn ask(&self, shard: &str, subjects: &[Option<&CorrelationId>]) -> Vec<CascadeView> {
        let answers = try_join_all(Vec::from_iter(subjects.iter().map(|of| self.transport.ask(shard, *of))));
        let answers = tokio::time::timeout(PATIENCE, answers).await.ok().and_then(Result::ok);
        answers.into_iter().flatten().flatten().collect()
    }
}
