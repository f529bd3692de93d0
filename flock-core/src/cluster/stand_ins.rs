//! Finds the entries of cascades, including those of the stand-in cascades of which they are members.

use foldhash::{HashMap, HashSet};

use super::entries::to_strings;
use super::node::ClusterNode;
use crate::store::shared::{EntryFilter, SharedEntry};
use crate::{CorrelationId, Result};

/// The entries of some cascades and of their stand-ins.
#[derive(Default)]
pub(super) struct CascadeEntries {
    /// Without duplicates.
    pub(super) entries: Vec<SharedEntry>,
    /// For each stand-in, the members through which the search has reached it.
    pub(super) members_by_stand_in: HashMap<CorrelationId, Vec<CorrelationId>>,
}

impl CascadeEntries {
    /// The cascades that have an entry, either themselves or through a stand-in.
    pub(super) fn cascades(&self) -> HashSet<CorrelationId> {
        let mut to_visit: Vec<_> =
            self.entries.iter().flat_map(|entry| &entry.cascades).map(CorrelationId::from).collect();
        let mut cascades = HashSet::default();
        while let Some(cascade) = to_visit.pop() {
            if cascades.insert(cascade.clone())
                && let Some(members) = self.members_by_stand_in.get(&cascade)
            {
                to_visit.extend_from_slice(members);
            }
        }
        cascades
    }
}

impl ClusterNode {
    /// Runs `search` for `cascades`, then for their stand-ins, and so on.
    ///
    /// A run's stand-in is recorded before the entries of its members are removed. Reading the entries first and the
    /// stand-ins second therefore misses no work that is moving from one to the other.
    pub(super) async fn find_with_stand_ins(
        &self,
        mut cascades: Vec<CorrelationId>,
        search: &EntryFilter,
    ) -> Result<CascadeEntries> {
        let mut found = CascadeEntries::default();
        let mut seen_keys = HashSet::default();
        while !cascades.is_empty() {
            let entries = self.find(EntryFilter { cascades: to_strings(&cascades), ..search.clone() }).await?;
            found.entries.extend(entries.into_iter().filter(|entry| seen_keys.insert(entry.key.clone())));

            let searched = std::mem::take(&mut cascades);
            for (member, stand_in) in self.store().memberships_of(searched.iter().collect()).await? {
                if !found.members_by_stand_in.contains_key(&stand_in) {
                    cascades.push(stand_in.clone());
                }
                found.members_by_stand_in.entry(stand_in).or_default().push(member);
            }
        }
        Ok(found)
    }
}
