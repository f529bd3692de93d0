//! The rules by which branches keep rivals apart at a gate, without a look at history.
//!
//! `assigning` gives artifacts their branches, `merging` combines those of a run's inputs, `rivals` compares two
//! artifacts by them, `order` sorts what an `all(..)` has collected, and `outputs` what a call gives. This file has the
//! queries that gates make.
//!
//! - A *branch* stands for one ancestor of an artifact. The artifact's *own* branch, if it has one, is the last.
//! - A branch's *kind* is usually the hash of a type's name, and its *items* are fingerprints of artifacts.
//! - A *set* is a branch of several items, which a gate has merged.
//! - A *route* is the way of an artifact through the wiring. A `from(..)` on it *bars* other producers.

mod assigning;
mod merging;
mod order;
mod outputs;
mod rivals;

use std::sync::Arc;

pub(crate) use self::assigning::BranchAssigner;
pub(super) use self::assigning::BranchPlan;
pub(crate) use self::rivals::PublishRoutes;
pub(super) use self::rivals::{Side, SideRole};
use crate::data::bits::BitSet;
use crate::data::lineage::{Branch, BranchItems, Branches, EXTERNAL_PRODUCER, UNTRACKED_PRODUCER};

impl Branch {
    fn has_item(&self, item: u64) -> bool {
        self.items().binary_search(&item).is_ok()
    }

    /// Whether both stand for one artifact, or for sets that have one in common.
    fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.items().len() <= other.items().len() { (self, other) } else { (other, self) };
        self.kind == other.kind && few.items().iter().any(|&item| many.has_item(item))
    }

    /// Whether an artifact of this type from `producer` could have taken the same route.
    fn is_route_open_to(&self, producer: u64) -> bool {
        self.barred.as_ref().is_none_or(|barred| !barred.contains(&producer))
    }

    fn is_format_1(&self) -> bool {
        self.producer == EXTERNAL_PRODUCER && self.order == 0
    }
}

impl Branches {
    /// Whether the work dates from before branches had producers. It keeps the old rules, so that its history replays.
    pub(super) fn is_format_1(&self) -> bool {
        self.0.iter().all(Branch::is_format_1)
    }

    /// Whether the artifact with this fingerprint has a branch here, as an ancestor or as the owner.
    pub(super) fn contains_artifact(&self, fingerprint: u64) -> bool {
        self.0.iter().any(|branch| branch.has_item(fingerprint))
    }

    /// Whether the work is of this artifact and of no other that could stand in its place, such as another of a set.
    pub(super) fn are_tied_to(&self, fingerprint: u64) -> bool {
        let is_latest = |own: &Branch| self.of_kind(own.kind).filter(|it| it.generation >= own.generation).count() == 1;
        self.0.iter().any(|branch| branch.items() == [fingerprint] && is_latest(branch))
    }

    /// Whether these are the branches of a publish that has this fingerprint.
    pub(super) fn belong_to_publish(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.producer == EXTERNAL_PRODUCER)
    }

    /// Whether the publish that has these branches is a reply, which is to say that it has ancestors.
    pub(super) fn belong_to_reply(&self) -> bool {
        self.0.len() > 1
    }

    /// The fingerprint of the artifact that this reply names, if that artifact is of this kind.
    pub(super) fn replied_to_of_kind(&self, kind: u64) -> Option<u64> {
        let replied = self.0.iter().nth_back(1).filter(|replied| replied.kind == kind)?;
        replied.items().first().copied()
    }

    /// Whether `other` descends from one of this reply's nearest ancestors whose kind `passes`. True if there is no
    /// such ancestor, or if the branches cannot tell.
    pub(super) fn share_nearest_ancestor(&self, other: &Self, passes: impl Fn(u64) -> bool) -> bool {
        // The ancestors of those already visited, which are therefore not the nearest.
        let mut farther = BitSet::default();
        let mut has_none = true;
        for (index, branch) in self.0.iter().enumerate().rev().skip(1).filter(|(_, branch)| passes(branch.kind)) {
            let is_inherited = branch.producer != UNTRACKED_PRODUCER && !branch.is_format_1();
            let is_ruled_out =
                is_inherited && matches!(branch.items, BranchItems::One(item) if !other.contains_artifact(item));
            if !farther.contains(index) && !is_ruled_out {
                return true;
            }
            farther.union_with(&branch.ancestors);
            has_none = false;
        }
        has_none
    }

    pub(super) fn have_entered_a_loop(&self) -> bool {
        self.0.iter().any(|branch| branch.entered_by.is_some())
    }

    /// Whether the artifact with this fingerprint begins a round of a loop, other than the first.
    pub(super) fn begin_a_round(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.entered_by.is_some() && own.generation > 0)
    }

    /// Whether a publish of this type is still to be expected. One reply may follow another. So may a publish that is
    /// no reply, if the wiring lets it come alone and the earlier publish did not begin the work.
    pub(super) fn may_expect_publish(&self, kind: u64, may_come_alone: bool) -> bool {
        let first_publish =
            self.0.iter().filter(|branch| branch.producer == EXTERNAL_PRODUCER).min_by_key(|branch| branch.order);
        let may_follow = may_come_alone && first_publish.is_none_or(|first| first.kind != kind);
        self.of_kind(kind)
            .all(|branch| branch.producer == EXTERNAL_PRODUCER && (may_follow || !branch.ancestors.is_empty()))
    }

    /// A copy in which the artifact's own branch records the producers that its slot bars. `None` if it has no own
    /// branch.
    pub(super) fn with_barred(&self, fingerprint: u64, barred: &Arc<Vec<u64>>) -> Option<Self> {
        self.own(fingerprint)?;
        let mut branches = self.clone();
        branches.0.last_mut()?.barred = Some(barred.clone());
        Some(branches)
    }

    /// Finds the branches that `other` has too, and all their ancestors.
    fn overlap_with(&self, other: &Self) -> Overlap {
        let mut overlap = Overlap::default();
        for (index, branch) in self.0.iter().enumerate() {
            // Related artifacts have their branches at the same positions, so trying that first avoids a search.
            let mut theirs = other.0.get(index).into_iter().chain(&other.0);
            let Some(counterpart) = theirs.find(|theirs| theirs.overlaps(branch)) else { continue };
            overlap.common.insert(index);
            // A set may descend from more than the items that both have.
            if branch.items().iter().all(|&item| counterpart.has_item(item)) {
                overlap.above.union_with(&branch.ancestors);
            }
        }
        overlap
    }
}

/// The positions of an artifact's branches that another artifact descends from too.
#[derive(Default)]
struct Overlap {
    /// The branches that both artifacts have.
    common: BitSet,
    /// The ancestors of the common branches.
    above: BitSet,
}

impl Overlap {
    /// Whether the other artifact does not descend from the branch at this position.
    fn is_exclusive(&self, index: usize) -> bool {
        !self.common.contains(index) && !self.above.contains(index)
    }
}
