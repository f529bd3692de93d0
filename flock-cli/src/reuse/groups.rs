//! Loads stored cascades, and gathers those that share work, as in a batch or a join, into groups.

use std::collections::{HashMap, HashSet};

use flock_core::unstable::operating::{CascadePast, Ledger, UnfinishedWork};
use flock_core::{ArtifactId, CorrelationId, Result};

use super::CHUNK;
use super::identity::Note;

/// An index into [`Groups::members`].
pub(super) type GroupId = usize;

#[derive(Default)]
pub(super) struct Groups {
    cascades: HashMap<CorrelationId, Cascade>,
    pub(super) members: Vec<Vec<CorrelationId>>,
}

#[derive(Default)]
pub(super) struct Cascade {
    pub(super) group: GroupId,
    /// Its artifacts from outside, oldest first.
    pub(super) publishes: Vec<Published>,
    pub(super) has_run_of_other_edition: bool,
    /// Some of its work was withdrawn, or was shared with a cascade that has been pruned.
    pub(super) is_incomplete: bool,
    pub(super) is_withdrawn: bool,
    pub(super) is_unfinished: bool,
    neighbours: Vec<CorrelationId>,
}

pub(super) struct Published {
    pub(super) id: ArtifactId,
    pub(super) type_name: String,
    /// `None` if `flock run` has not published it.
    pub(super) note: Option<Note>,
}

impl Groups {
    /// The groups of `seeds` and of all `unfinished` work.
    pub(super) async fn load(
        ledger: &Ledger,
        seeds: Vec<CorrelationId>,
        unfinished: &[UnfinishedWork],
    ) -> Result<Self> {
        let mut groups = Self::default();
        let mut to_load = seeds;
        to_load.extend(unfinished.iter().flat_map(|work| &work.cascades).cloned());
        let mut links = Vec::new();
        let mut missing = HashSet::new();
        while !to_load.is_empty() {
            let mut chunk = to_load.split_off(to_load.len().saturating_sub(CHUNK));
            chunk.sort_unstable();
            chunk.dedup();
            chunk.retain(|id| !groups.cascades.contains_key(id));
            let mut pasts = ledger.pasts(&chunk).await?;
            for id in chunk {
                let past = pasts.remove(&id);
                if past.is_none() {
                    missing.insert(id.clone());
                }
                let mut past = past.unwrap_or_default();
                for partner in HashSet::<_>::from_iter(past.partners.drain(..)) {
                    to_load.push(partner.clone());
                    links.push((id.clone(), partner));
                }
                groups.cascades.insert(id, Cascade::of(past));
            }
        }

        for (cascade, partner) in links {
            groups.cascade_mut(&cascade).is_incomplete |= missing.contains(&partner);
            groups.link(cascade, partner);
        }
        for work in unfinished {
            for cascade in &work.cascades {
                groups.cascade_mut(cascade).is_unfinished = true;
                groups.link(work.cascades[0].clone(), cascade.clone());
            }
        }
        groups.gather();
        Ok(groups)
    }

    fn cascade_mut(&mut self, id: &CorrelationId) -> &mut Cascade {
        self.cascades.entry(id.clone()).or_default()
    }

    fn link(&mut self, one: CorrelationId, other: CorrelationId) {
        self.cascade_mut(&one).neighbours.push(other.clone());
        self.cascade_mut(&other).neighbours.push(one);
    }

    fn gather(&mut self) {
        let mut seen = HashSet::new();
        for start in Vec::from_iter(self.cascades.keys().cloned()) {
            let group = self.members.len();
            let mut members = Vec::new();
            let mut stack = vec![start];
            while let Some(id) = stack.pop() {
                if seen.insert(id.clone()) {
                    let cascade = self.cascade_mut(&id);
                    cascade.group = group;
                    stack.extend(std::mem::take(&mut cascade.neighbours));
                    members.push(id);
                }
            }
            if !members.is_empty() {
                self.members.push(members);
            }
        }
    }

    /// A cascade that was loaded.
    pub(super) fn cascade(&self, id: &CorrelationId) -> &Cascade {
        &self.cascades[id]
    }

    pub(super) fn entry(&self, id: &CorrelationId) -> Option<(&CorrelationId, &Cascade)> {
        self.cascades.get_key_value(id)
    }

    pub(super) fn cascades(&self) -> impl Iterator<Item = (&CorrelationId, &Cascade)> {
        self.cascades.iter()
    }

    pub(super) fn cascades_of(&self, group: GroupId) -> impl Iterator<Item = (&CorrelationId, &Cascade)> + Clone {
        self.members[group].iter().map(|id| (id, self.cascade(id)))
    }
}

impl Cascade {
    fn of(CascadePast { publishes, runs, is_withdrawn, .. }: CascadePast) -> Self {
        let publishes = publishes.into_iter().map(|publish| Published {
            note: publish.note.and_then(|note| serde_json::from_str(&note).ok()),
            id: publish.id,
            type_name: publish.type_name,
        });
        Self {
            publishes: publishes.collect(),
            has_run_of_other_edition: runs.iter().any(|run| !run.is_of_this_edition),
            is_incomplete: is_withdrawn,
            is_withdrawn,
            ..Self::default()
        }
    }
}
