//! Finds the entries of a cascade, with those of its stand-ins.

use foldhash::{HashMap, HashSet};

use super::{Node, texts};
use crate::store::shared::{Entry, Search};
use crate::{CorrelationId, Result};

/// What a search has found for some cascades.
#[derive(Default)]
pub(super) struct Found {
    /// Each once.
    pub(super) entries: Vec<Entry>,
    /// By stand-in, the members that have led to it.
    pub(super) members_of: HashMap<CorrelationId, Vec<CorrelationId>>,
}

impl Found {
    /// The cascades that have an entry, or are behind a stand-in that has.
    pub(super) fn with_entries(&self) -> HashSet<CorrelationId> {
        let mut open: Vec<_> = self.entries.iter().flat_map(|entry| &entry.cascades).map(CorrelationId::from).collect();
        let mut found = HashSet::default();
        while let Some(id) = open.pop() {
            if found.insert(id.clone()) {
                open.extend(self.members_of.get(&id).into_iter().flatten().cloned());
            }
        }
        found
    }
}

impl Node {
    /// A run's stand-in is on record before the entries of its members go. So entries are read first, and then the
    /// stand-ins, and no work is missed on its way from one to the other.
    pub(super) async fn find_for(&self, mut cascades: Vec<CorrelationId>, search: &Search) -> Result<Found> {
        let mut found = Found::default();
        let mut keys = HashSet::default();
        while !cascades.is_empty() {
            let entries = self.find(Search { cascades: texts(&cascades), ..search.clone() }).await?;
            found.entries.extend(entries.into_iter().filter(|entry| keys.insert(entry.key.clone())));
            for (member, stand_in) in
                self.store().memberships_of(std::mem::take(&mut cascades).iter().collect()).await?
            {
                if !found.members_of.contains_key(&stand_in) {
                    cascades.push(stand_in.clone());
                }
                found.members_of.entry(stand_in).or_default().push(member);
            }
        }
        Ok(found)
    }
}
