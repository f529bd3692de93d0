//! The rules by which marks keep rivals apart at a gate, without a look at history.
//!
//! `marking` gives out marks, `merging` combines those of a run's inputs, `rivals` compares two artifacts by them, and
//! `order` sorts what an `all(..)` has collected. This file has the questions that gates ask of marks.

mod marking;
mod merging;
mod order;
mod rivals;

use std::sync::Arc;

pub(super) use self::marking::MarkedTypes;
pub(crate) use self::rivals::Company;
pub(super) use self::rivals::{Role, Side};
use crate::data::bits::Bits;
use crate::data::lineage::{Branch, Branches, Items, OUTSIDE, UNMARKED};

impl Branch {
    fn has(&self, item: u64) -> bool {
        self.items().binary_search(&item).is_ok()
    }

    /// Whether both stand for one artifact, or for sets that have one in common.
    fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.items().len() <= other.items().len() { (self, other) } else { (other, self) };
        self.kind == other.kind && few.items().iter().any(|&item| many.has(item))
    }

    /// Whether an artifact of this type from `producer` could have come the same way.
    fn way_is_open_to(&self, producer: u64) -> bool {
        self.barred.as_ref().is_none_or(|barred| !barred.contains(&producer))
    }

    fn is_of_format_1(&self) -> bool {
        self.producer == OUTSIDE && self.order == 0
    }
}

impl Branches {
    /// Work from before marks had producers goes on by the rules that it began with, so that its history replays.
    pub(super) fn are_of_format_1(&self) -> bool {
        self.0.iter().all(Branch::is_of_format_1)
    }

    /// Whether they name this artifact, as an ancestor or as their own.
    pub(super) fn name(&self, fingerprint: u64) -> bool {
        self.0.iter().any(|mark| mark.has(fingerprint))
    }

    /// Whether these are the marks of a publish that has this fingerprint.
    pub(super) fn are_of_publish(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.producer == OUTSIDE)
    }

    /// Of a publish.
    pub(super) fn are_of_reply(&self) -> bool {
        self.0.len() > 1
    }

    /// Of a reply: the fingerprint of what it names, if that is of this type.
    pub(super) fn replied_if(&self, kind: u64) -> Option<u64> {
        let replied = self.0.iter().nth_back(1).filter(|replied| replied.kind == kind)?;
        replied.items().first().copied()
    }

    /// Whether `other` comes of one of the nearest ancestors whose type passes. True if there is none, or no telling.
    pub(super) fn share_nearest_ancestor(&self, other: &Self, passes: impl Fn(u64) -> bool) -> bool {
        let mut beyond = Bits::default();
        let mut has_none = true;
        for (at, mark) in self.0.iter().enumerate().rev().skip(1).filter(|(_, mark)| passes(mark.kind)) {
            let is_passed_on = mark.producer != UNMARKED && !mark.is_of_format_1();
            let is_ruled_out = is_passed_on && matches!(mark.items, Items::One(item) if !other.name(item));
            if !beyond.contains(at) && !is_ruled_out {
                return true;
            }
            beyond.add_all(&mark.ancestors);
            has_none = false;
        }
        has_none
    }

    pub(super) fn have_entered_a_loop(&self) -> bool {
        self.0.iter().any(|mark| mark.entered_by.is_some())
    }

    /// Whether the artifact that has this fingerprint begins a round, and not the first.
    pub(super) fn begin_a_round(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.entered_by.is_some() && own.generation > 0)
    }

    /// Whether a publish of this type is still to be expected. One reply may follow another. So may a publish that names
    /// nothing, if the wiring lets it come alone and the earlier one did not begin the work.
    pub(super) fn leave_room_for(&self, kind: u64, may_come_alone: bool) -> bool {
        let first_publish = self.0.iter().filter(|mark| mark.producer == OUTSIDE).min_by_key(|mark| mark.order);
        let may_follow = may_come_alone && first_publish.is_none_or(|first| first.kind != kind);
        self.of_kind(kind).all(|mark| mark.producer == OUTSIDE && (may_follow || !mark.ancestors.is_empty()))
    }

    /// With the artifact's own mark saying who could not have come through its slot. `None` if that changes nothing.
    pub(super) fn through(&self, fingerprint: u64, barred: &Arc<Vec<u64>>) -> Option<Self> {
        self.own(fingerprint)?;
        let mut branches = self.clone();
        branches.0.last_mut()?.barred = Some(barred.clone());
        Some(branches)
    }

    /// The positions of the marks that `other` has too, and of all that those descend from.
    fn shared_with(&self, other: &Self) -> Shared {
        let mut shared = Shared::default();
        for (at, mark) in self.0.iter().enumerate() {
            // Relatives have their marks in the same places, which spares long lists a search.
            let mut theirs = other.0.get(at).into_iter().chain(&other.0);
            let Some(met) = theirs.find(|theirs| theirs.meets(mark)) else { continue };
            shared.common.insert(at);
            // A set may descend from more than the members that both have.
            if mark.items().iter().all(|&item| met.has(item)) {
                shared.above.add_all(&mark.ancestors);
            }
        }
        shared
    }
}

/// How the marks of one artifact stand to those of another, by position.
#[derive(Default)]
struct Shared {
    common: Bits,
    /// They lie beyond a common ancestor.
    above: Bits,
}

impl Shared {
    /// Whether the other artifact does not descend from it.
    fn is_private(&self, at: usize) -> bool {
        !self.common.contains(at) && !self.above.contains(at)
    }
}
