//! Finds in the store what today's records refer to.

use std::collections::{BTreeSet, HashMap, HashSet};

use flock_core::unstable::operating::{Ledger, UnfinishedWork};
use flock_core::{ArtifactId, CorrelationId, Result};

use super::CHUNK;
use super::groups::Groups;
use super::identity::{Entry, artifact_id, nth_cascade, split_cascade};

pub(super) struct Found {
    /// For each entry, its newest generation.
    pub(super) stored: Vec<Option<Stored>>,
    /// The cascade of each artifact that an entry replies to.
    pub(super) parents: HashMap<ArtifactId, CorrelationId>,
    /// For each correlation id, the `nth` of each cascade that stands for it.
    pub(super) named: HashMap<String, BTreeSet<u32>>,
    /// The groups of all these, and of the unfinished work.
    pub(super) groups: Groups,
}

#[derive(Clone)]
pub(super) struct Stored {
    pub(super) id: ArtifactId,
    pub(super) generation: u32,
    pub(super) cascade: CorrelationId,
}

impl Found {
    pub(super) async fn look_up(ledger: &Ledger, entries: &[Entry], unfinished: &[UnfinishedWork]) -> Result<Self> {
        let stored = newest_generations(ledger, entries).await?;
        let parents = ledger.find(&Vec::from_iter(entries.iter().filter_map(|entry| entry.reply_to.clone()))).await?;
        let parents: HashMap<_, _> = parents.into_iter().map(|(id, (cascade, _))| (id, cascade)).collect();
        let mut seeds = Vec::from_iter(stored.iter().flatten().map(|stored| stored.cascade.clone()));
        let known = seeds.iter().chain(unfinished.iter().flat_map(|work| &work.cascades));
        let named = named_cascades(ledger, entries, known).await?;
        seeds.extend(parents.values().cloned());
        seeds.extend(named.iter().flat_map(|(name, numbers)| numbers.iter().map(|nth| nth_cascade(name, *nth))));
        Ok(Self { stored, parents, named, groups: Groups::load(ledger, seeds, unfinished).await? })
    }
}

async fn newest_generations(ledger: &Ledger, entries: &[Entry]) -> Result<Vec<Option<Stored>>> {
    let mut newest = vec![None; entries.len()];
    let mut positions = Vec::from_iter(0..entries.len());
    let mut generation = 1;
    while !positions.is_empty() {
        let ids =
            Vec::from_iter(positions.iter().map(|at| artifact_id(entries[*at].key, ledger.edition(), generation)));
        let mut found = ledger.find(&ids).await?;
        for (position, id) in std::mem::take(&mut positions).into_iter().zip(ids) {
            if let Some((cascade, _)) = found.remove(&id) {
                newest[position] = Some(Stored { id, generation, cascade });
                positions.push(position);
            }
        }
        generation += 1;
    }
    Ok(newest)
}

/// Counts up from the first of each name, and from those that are `known`, since `prune` may have left gaps.
async fn named_cascades(
    ledger: &Ledger,
    entries: &[Entry],
    known: impl Iterator<Item = &CorrelationId>,
) -> Result<HashMap<String, BTreeSet<u32>>> {
    let names = entries.iter().filter_map(|entry| entry.correlation_id.clone());
    let mut named: HashMap<_, _> = names.map(|name| (name, BTreeSet::new())).collect();
    let mut to_try: HashSet<_> = named.keys().map(|name| (name.clone(), 1)).collect();
    to_try.extend(known.map(split_cascade).filter(|(name, _)| named.contains_key(name)));
    while !to_try.is_empty() {
        for chunk in Vec::from_iter(to_try.drain()).chunks(CHUNK) {
            let ids = Vec::from_iter(chunk.iter().map(|(name, nth)| nth_cascade(name, *nth)));
            let pasts = ledger.pasts(&ids).await?;
            for ((name, nth), id) in chunk.iter().zip(&ids) {
                if pasts.contains_key(id) && named.entry(name.clone()).or_default().insert(*nth) {
                    to_try.insert((name.clone(), nth.saturating_add(1)));
                }
            }
        }
    }
    Ok(named)
}
