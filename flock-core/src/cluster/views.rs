//! What is unfinished, from what the sites have committed and from those that can say more.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use futures_util::future::join_all;

use super::messages::View;
use super::routing::is_of_gate;
use super::{Node, PATIENCE, from_json, kind, lock, of_kinds, texts};
use crate::agent::spec::Pairing;
use crate::board::{Obstacle, Stall};
use crate::runtime::Unfinished;
use crate::store::shared::Search;
use crate::visibility::Reader;
use crate::{ArtifactId, CorrelationId, Error, Result, Waiting};

/// Beyond so many sites, runs are left out.
const MAX_ASKED: usize = 100;

impl Node {
    pub(super) async fn unfinished(&self, of: Option<&CorrelationId>, reader: Option<&Reader>) -> Result<Unfinished> {
        if let Some(why) = lock(&self.outage).clone() {
            return Err(Error::Store(why.into()));
        }
        if of.is_some_and(|id| id.with_text(|id| id.contains('\0'))) {
            return Ok(Unfinished::default());
        }
        let (views, is_busy) = self.views(of).await?;
        let active_runs = views.iter().map(|view| view.active_runs).sum::<usize>().max(is_busy.into());
        let (mut runs, mut stalls) = (Vec::new(), Vec::new());
        for view in views {
            runs.extend(view.runs);
            stalls.extend(view.stalls.into_iter().filter(|stall| of.is_some() || stall.cascade == view.cascade));
        }
        let is_waiting = !stalls.is_empty();
        if let Some(reader) = reader {
            let ids = runs.iter().flat_map(|run| &run.inputs).chain(stalls.iter().flat_map(|stall| &stall.tokens));
            let mut seen = self.store().by_ids(&Vec::from_iter(ids)).await?;
            seen.retain(|artifact| reader.sees(artifact.visibility()));
            let seen: HashMap<_, _> = seen.iter().map(|artifact| (artifact.id(), artifact)).collect();
            runs.retain(|run| run.inputs.iter().all(|id| seen.contains_key(id)));
            let loaded = stalls.into_iter().map(|stall| stall.map(|id| seen.get(&id).copied().cloned()));
            stalls = loaded.filter_map(|stall| stall.seen_by(reader)).map(Stall::by_id).collect();
        } else if !self.runtime.settings.is_isolated {
            self.note_other_cascades(&mut stalls);
        }
        let (now, name_of) = (self.runtime.clock.now(), |agent: usize| self.runtime.members[agent].name().clone());
        let waiting = stalls.into_iter().map(|stall| Waiting::new(stall, name_of, now)).collect();
        Ok(Unfinished { active_runs, is_waiting, runs, waiting })
    }

    /// And whether the store says that work is under way.
    async fn views(&self, of: Option<&CorrelationId>) -> Result<(Vec<View>, bool)> {
        let entries = self.find(Search { cascades: texts(of), with_data: true, ..of_kinds(&kind::UNFINISHED) }).await?;
        let (mut views, mut outdated, mut is_busy) = (BTreeMap::<_, Vec<View>>::new(), BTreeSet::new(), false);
        for entry in &entries {
            let is_at_work = [kind::ERRAND, kind::BUSY].contains(&&*entry.kind);
            is_busy |= is_at_work;
            // What a gate holds of other cascades changes without a new view of this one.
            if (is_at_work || is_of_gate(&entry.owner)) && outdated.len() < MAX_ASKED {
                outdated.insert(&entry.owner);
            }
            if entry.kind != kind::ERRAND {
                views.entry(&entry.owner).or_default().push(from_json(&entry.data)?);
            }
        }
        let ask = async |site: &String| tokio::time::timeout(PATIENCE, self.transport.ask(site, of)).await.ok()?.ok();
        let answers = join_all(Vec::from_iter(outdated.iter().map(|site| ask(site)))).await;
        for (site, answer) in outdated.into_iter().zip(answers) {
            // With none, the site has moved on since the store was read, and what has left it is on its way.
            views.extend(answer.filter(|live| !live.is_empty()).map(|live| (site, live)));
        }
        Ok((views.into_values().flatten().collect(), is_busy))
    }

    /// No site knows what waits at the others.
    fn note_other_cascades(&self, stalls: &mut [Stall<ArtifactId>]) {
        let mut holders = HashMap::<_, usize>::default();
        for stall in stalls.iter().filter(|stall| matches!(stall.obstacle, Obstacle::Lacks { .. })) {
            stall.holds.iter().for_each(|(name, _)| *holders.entry((stall.gate, *name)).or_default() += 1);
        }
        for Stall { gate, holds, obstacle, .. } in stalls {
            if let Obstacle::Lacks { types, in_another_cascade } = obstacle
                && self.runtime.plan.gates[*gate].spec.pairing == Pairing::Cascade
            {
                let own = |name| usize::from(holds.iter().any(|(held, _)| *held == name));
                let elsewhere = |name| holders.get(&(*gate, name)).is_some_and(|holders| *holders > own(name));
                *in_another_cascade |= types.iter().any(|(name, _)| elsewhere(*name));
            }
        }
    }
}
