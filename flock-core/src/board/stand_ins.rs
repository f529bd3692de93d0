//! Finds the stand-in cascades that stand for a cascade, and follows a cancellation through them.
//!
//! A member of a stand-in is *behind* it. A member may itself be a stand-in.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::{SmallVec, smallvec};

use crate::CorrelationId;
use crate::data::lineage::{Lineage, Members};

/// An index of stand-in cascades. Adding one takes time in proportion to its members, once.
#[derive(Default)]
pub(crate) struct StandIns {
    /// The members of each stand-in.
    members: HashMap<CorrelationId, Arc<Members>>,
    /// The stand-ins that each cascade is directly behind.
    by_member: HashMap<CorrelationId, BTreeSet<CorrelationId>>,
}

/// What the cancellation of one cascade does to others.
#[derive(Clone)]
pub(crate) struct CancelEffects {
    pub(crate) cause: CorrelationId,
    /// The stand-ins that have lost their last member.
    pub(crate) cancelled: BTreeSet<CorrelationId>,
    /// The partner cascades that continue, but have lost work.
    pub(crate) stopped: BTreeSet<CorrelationId>,
}

impl CancelEffects {
    pub(crate) fn is_empty(&self) -> bool {
        self.cancelled.is_empty() && self.stopped.is_empty()
    }

    /// The cause, and the stand-ins that are cancelled with it.
    pub(crate) fn ended(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cause).chain(&self.cancelled)
    }
}

impl StandIns {
    #[cfg(test)]
    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn is_stand_in(&self, id: &CorrelationId) -> bool {
        self.members.contains_key(id)
    }

    pub(crate) fn is_member(&self, id: &CorrelationId) -> bool {
        self.by_member.contains_key(id)
    }

    /// Adds the stand-ins of a lineage, and those behind them.
    #[inline]
    pub(crate) fn add_from_lineage(&mut self, lineage: &Lineage) {
        if let Some(members) = &lineage.extras.members {
            self.add_from_members(members);
        }
    }

    fn add_from_members(&mut self, members: &Members) {
        for stand_in in members.stand_ins() {
            if let Some(members) = stand_in.members() {
                self.insert(stand_in.id(), members);
            }
        }
    }

    pub(crate) fn insert(&mut self, id: &CorrelationId, members: &Arc<Members>) {
        let mut to_visit: SmallVec<[_; 2]> = smallvec![(id, members)];
        while let Some((id, members)) = to_visit.pop() {
            if self.members.insert(id.clone(), members.clone()).is_none() {
                for member in members.cascades() {
                    self.by_member.entry(member.clone()).or_default().insert(id.clone());
                }
                to_visit.extend(members.stand_ins().filter_map(|nested| Some((nested.id(), nested.members()?))));
            }
        }
    }

    /// Removes a stand-in and the stand-ins behind it, except any that `is_used` or is behind another. Returns the
    /// members of the removed stand-ins that were not themselves removed.
    pub(crate) fn forget(
        &mut self,
        id: &CorrelationId,
        mut is_used: impl FnMut(&CorrelationId) -> bool,
    ) -> BTreeSet<CorrelationId> {
        let mut remaining = BTreeSet::new();
        let mut to_visit: SmallVec<[_; 2]> = smallvec![id.clone()];
        while let Some(stand_in) = to_visit.pop() {
            if self.is_member(&stand_in) || is_used(&stand_in) {
                continue;
            }
            let Some(members) = self.members.remove(&stand_in) else { continue };
            remaining.remove(&stand_in);
            for member in members.cascades() {
                let stand_ins = self.by_member.entry(member.clone()).or_default();
                stand_ins.remove(&stand_in);
                if stand_ins.is_empty() {
                    self.by_member.remove(member);
                }
                remaining.insert(member.clone());
            }
            to_visit.extend(members.stand_ins().map(|nested| nested.id().clone()));
        }
        remaining
    }

    /// Takes a cascade out of the index, so that a new cascade which reuses its id is behind no stand-in.
    pub(crate) fn remove_member(&mut self, cascade: &CorrelationId) {
        self.by_member.remove(cascade);
    }

    /// A cascade, and then each stand-in that it is behind, directly or not.
    pub(crate) fn with_stand_ins<'a>(&'a self, id: &'a CorrelationId) -> SmallVec<[&'a CorrelationId; 2]> {
        let mut found: SmallVec<[_; 2]> = smallvec![id];
        let mut seen = HashSet::default();
        let mut next = 0;
        while let Some(member) = found.get(next) {
            found.extend(self.by_member.get(*member).into_iter().flatten().filter(|id| seen.insert(*id)));
            next += 1;
        }
        found
    }

    /// The real cascades behind a stand-in.
    pub(crate) fn real_cascades_behind(&self, id: &CorrelationId) -> Vec<&CorrelationId> {
        Members::real_cascades(self.members.get(id).map(|members| &**members).into_iter().collect())
    }

    /// Follows a cancellation through the stand-ins. Only a stand-in that `is_unfinished` has work for a partner to
    /// lose.
    pub(crate) fn cancel_effects(
        &self,
        cause: &CorrelationId,
        was_cancelled: impl Fn(&CorrelationId) -> bool,
        is_unfinished: impl Fn(&CorrelationId) -> bool,
    ) -> CancelEffects {
        let mut cancel_effects =
            CancelEffects { cause: cause.clone(), cancelled: BTreeSet::new(), stopped: BTreeSet::new() };
        let mut to_visit = vec![cause];
        while let Some(ended) = to_visit.pop() {
            for stand_in in self.by_member.get(ended).into_iter().flatten().filter(|id| !was_cancelled(id)) {
                let members = &self.members[stand_in];
                if is_unfinished(stand_in) {
                    cancel_effects.stopped.extend(members.paired_with(ended).cloned());
                }
                let is_cancelled =
                    |id: &CorrelationId| id == cause || was_cancelled(id) || cancel_effects.cancelled.contains(id);
                if members.are_all_cancelled(is_cancelled) && cancel_effects.cancelled.insert(stand_in.clone()) {
                    to_visit.push(stand_in);
                }
            }
        }
        cancel_effects.stopped.retain(|id| id != cause && !was_cancelled(id) && !cancel_effects.cancelled.contains(id));
        cancel_effects
    }
}
