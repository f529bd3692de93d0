//! Finds the entries of cascades, including those of the stand-in cascades of which they are members.

use foldhash::{HashMap, HashSet};

use super::entries::to_strings;
use super::node::ClusterNode;
use crate::store::shared::{EntryFilter, SharedEntry};
use crate::{CorrelationId, Result};

type Links = HashMap<CorrelationId, HashSet<CorrelationId>>;

/// The entries of some cascades and of their stand-ins.
#[derive(Default)]
pub(super) struct CascadeEntries {
    /// Without duplicates.
    pub(super) entries: Vec<SharedEntry>,
    /// For each stand-in, the members through which the search has reached it.
    pub(super) members_by_stand_in: Links,
}

impl CascadeEntries {
    /// Reads the entries of each cascade and of all its stand-ins as they were at one moment.
    ///
    /// Work moves both ways: to a stand-in when a batch ends or begins a call, and back to the members when that call
    /// returns. It could slip between two reads, so one read must cover both. A stand-in is recorded before it has
    /// work, so a cascade is read again if it then turns out to have one that the read did not cover.
    pub(super) async fn read<E, M>(
        mut cascades: Vec<CorrelationId>,
        read_entries: impl Fn(Vec<String>) -> E,
        read_memberships: impl Fn(HashSet<CorrelationId>) -> M,
    ) -> Result<Self>
    where
        E: Future<Output = Result<Vec<SharedEntry>>>,
        M: Future<Output = Result<Vec<(CorrelationId, CorrelationId)>>>,
    {
        let mut found = Self::default();
        let mut stand_ins_by_member = Links::default();
        while !cascades.is_empty() {
            let covered = reachable(cascades.clone(), &stand_ins_by_member);
            found.add(read_entries(to_strings(&covered)).await?);

            let mut unchecked = covered;
            let mut with_new_stand_ins = Vec::new();
            while !unchecked.is_empty() {
                for (member, stand_in) in read_memberships(std::mem::take(&mut unchecked)).await? {
                    if !found.members_by_stand_in.contains_key(&stand_in) {
                        unchecked.insert(stand_in.clone());
                    }
                    if stand_ins_by_member.entry(member.clone()).or_default().insert(stand_in.clone()) {
                        found.members_by_stand_in.entry(stand_in).or_default().insert(member.clone());
                        with_new_stand_ins.push(member);
                    }
                }
            }
            let to_read_again = reachable(with_new_stand_ins, &found.members_by_stand_in);
            cascades.retain(|cascade| to_read_again.contains(cascade));
        }
        Ok(found)
    }

    fn add(&mut self, newer: Vec<SharedEntry>) {
        let keys: HashSet<_> = newer.iter().map(|entry| &entry.key).collect();
        self.entries.retain(|entry| !keys.contains(&entry.key));
        self.entries.extend(newer);
    }

    /// The cascades that have an entry, either themselves or through a stand-in.
    pub(super) fn cascades(&self) -> HashSet<CorrelationId> {
        let named = self.entries.iter().flat_map(|entry| &entry.cascades).map(CorrelationId::from);
        reachable(named.collect(), &self.members_by_stand_in)
    }
}

/// These cascades, and all that `links` lead to from them.
fn reachable(mut to_visit: Vec<CorrelationId>, links: &Links) -> HashSet<CorrelationId> {
    let mut reached = HashSet::default();
    while let Some(cascade) = to_visit.pop() {
        if reached.insert(cascade.clone()) {
            to_visit.extend(links.get(&cascade).into_iter().flatten().cloned());
        }
    }
    reached
}

impl ClusterNode {
    /// Runs `search` for `cascades` and their stand-ins.
    pub(super) async fn find_with_stand_ins(
        &self,
        cascades: Vec<CorrelationId>,
        search: &EntryFilter,
    ) -> Result<CascadeEntries> {
        CascadeEntries::read(
            cascades,
            |cascades| self.find(EntryFilter { cascades, ..search.clone() }),
            |members| async move { self.store().memberships_of(members.iter().collect()).await },
        )
        .await
    }
}
