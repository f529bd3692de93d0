//! Decides whether two artifacts may pair, or descend from rivals.

use serde::{Deserialize, Serialize};

use super::Overlap;
use crate::data::lineage::{Branch, BranchItems, Branches, EXTERNAL_PRODUCER};

/// Whether descendants of a publish can also reach the gate that matched it. Its JSON is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PublishRoutes {
    /// They can, since a gate that leads there has accepted the publish too. Also the value for an agent's output.
    #[default]
    #[serde(rename = "relatives")]
    WithDescendants,
    /// No such gate has accepted this *lone publish*, so it is no rival of an earlier publish of its type.
    Alone,
    /// No such gate takes its type at all, so publishes of that type pair in the order in which they reach the gate.
    #[serde(rename = "queue")]
    OnlyRoute,
}

impl PublishRoutes {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What the branches on one side of a comparison belong to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::board) enum SideRole {
    /// A group, a failure, or an input that has no branch of its own.
    #[default]
    Descendant,
    /// A run under way, whose outputs may catch up with a later round.
    Run,
    /// An input whose own branch is the last.
    Input(PublishRoutes),
}

impl SideRole {
    pub(in crate::board) fn of_input(branches: &Branches, fingerprint: u64, publish_routes: PublishRoutes) -> Self {
        if branches.own(fingerprint).is_some() { Self::Input(publish_routes) } else { Self::Descendant }
    }
}

/// One of the two things that are compared.
#[derive(Clone, Copy)]
pub(in crate::board) struct Side<'a> {
    pub(in crate::board) branches: &'a Branches,
    pub(in crate::board) role: SideRole,
    /// Lets an input that itself begins a round, on either side, pair with the round before.
    pub(in crate::board) may_cross_rounds: bool,
}

/// One side, with what it has in common with the other.
struct ComparedSide<'a> {
    side: Side<'a>,
    overlap: Overlap,
}

impl<'a> Side<'a> {
    pub(in crate::board) fn new(branches: &'a Branches, role: SideRole) -> Self {
        Self { branches, role, may_cross_rounds: false }
    }

    /// Whether the two sides belong together: neither descends from a rival of the other, or is a round ahead.
    pub(in crate::board) fn may_pair(self, other: Self) -> bool {
        if std::ptr::eq(self.branches, other.branches) {
            return true;
        }
        let mine = ComparedSide { side: self, overlap: self.branches.overlap_with(other.branches) };
        let theirs = ComparedSide { side: other, overlap: other.branches.overlap_with(self.branches) };
        if mine.has_rival_in(&theirs) {
            return false;
        }
        // Where each has moved on with another type, as two debaters do, both are in the next round.
        match (mine.is_ahead_of(&theirs), theirs.is_ahead_of(&mine)) {
            (true, false) => other.role == SideRole::Run,
            (false, true) => self.role == SideRole::Run,
            _ => true,
        }
    }

    /// Keys and items for an index: two sides that have one key with different items never pair.
    pub(in crate::board) fn index_keys(self) -> impl Iterator<Item = (u64, &'a [u64])> {
        let branches = self.branches;
        let is_indexable = move |&(index, branch): &(usize, &Branch)| {
            let is_item = branch.order > 0 || branch.is_format_1();
            // A publish changes its generation when it replaces another, so only the last one can be indexed.
            let is_alike = |other: &&Branch| match branch.producer {
                EXTERNAL_PRODUCER => other.generation >= branch.generation,
                producer => other.producer == producer && other.generation == branch.generation,
            };
            let is_alone = self.is_own_branch(index) && self.role != SideRole::Input(PublishRoutes::WithDescendants);
            is_item && !is_alone && branches.of_kind(branch.kind).filter(is_alike).count() == 1
        };
        let key = |branch: &Branch| branch.kind ^ branch.producer.rotate_left(1) ^ u64::from(branch.generation);
        branches.0.iter().enumerate().filter(is_indexable).map(move |(_, branch)| (key(branch), branch.items()))
    }

    /// The kind and the order of a lone publish that is no reply. It also fits the descendants of earlier ones of its
    /// kind.
    pub(in crate::board) fn lone_publish(self) -> Option<(u64, u64)> {
        let [own] = &self.branches.0[..] else { return None };
        (self.role == SideRole::Input(PublishRoutes::Alone)).then_some((own.kind, own.order))
    }

    /// The lowest order that a lone publish of this kind can have and still fit this side.
    pub(in crate::board) fn min_publish_order(self, kind: u64) -> u64 {
        let order = |branch: &Branch| if let BranchItems::One(_) = branch.items { branch.order } else { 0 };
        self.branches
            .of_kind(kind)
            .filter(|branch| branch.producer == EXTERNAL_PRODUCER)
            .map(order)
            .min()
            .unwrap_or_default()
    }

    fn is_own_branch(self, index: usize) -> bool {
        matches!(self.role, SideRole::Input(_)) && index + 1 == self.branches.0.len()
    }

    /// Whether the branch at `index` is this side's own, and a publish that follows the other side's at
    /// `earlier_index`. The two are then no rivals. That does not hold if `other` descends from a reply to the earlier
    /// one.
    fn is_later_publish(self, index: usize, other: Self, earlier_index: usize) -> bool {
        let earlier = &other.branches.0[earlier_index];
        let replies_to_it = |branch: &Branch| {
            branch.producer == EXTERNAL_PRODUCER
                && branch.kind != earlier.kind
                && branch.ancestors.contains(earlier_index)
        };
        let is_later = match self.role {
            SideRole::Input(PublishRoutes::Alone) => earlier.order < self.branches.0[index].order,
            role => role == SideRole::Input(PublishRoutes::OnlyRoute),
        };
        is_later
            && self.is_own_branch(index)
            && earlier.producer == EXTERNAL_PRODUCER
            && !other.branches.0.iter().any(replies_to_it)
    }
}

impl ComparedSide<'_> {
    /// The branches on the way from the nearest common ancestors, which the other side does not descend from.
    fn exclusive_branches(&self) -> impl Iterator<Item = (usize, &Branch)> {
        self.side.branches.0.iter().enumerate().filter(|&(index, _)| self.overlap.is_exclusive(index))
    }

    fn has_rival_in(&self, other: &Self) -> bool {
        self.exclusive_branches().any(|(index, mine)| {
            other.exclusive_branches().any(|(their_index, theirs)| {
                mine.kind == theirs.kind
                    && (mine.is_route_open_to(theirs.producer) || theirs.is_route_open_to(mine.producer))
                    && !self.side.is_later_publish(index, other.side, their_index)
                    && !other.side.is_later_publish(their_index, self.side, index)
            })
        })
    }

    /// Whether this side descends from the successor of something that both sides descend from.
    fn is_ahead_of(&self, other: &Self) -> bool {
        let mut successors = self.exclusive_branches().filter(|(_, later)| later.generation > 0);
        successors.any(|(index, _)| self.replaces_nearest(index, other) || self.begins_later_round(index, other))
    }

    /// Whether the branch at `index` succeeds a nearest common ancestor. What was made from an artifact, such as its
    /// translation, replaces that artifact only if it can take the same route.
    fn replaces_nearest(&self, index: usize, other: &Self) -> bool {
        let is_nearest =
            |view: &Self, index: usize| view.overlap.common.contains(index) && !view.overlap.above.contains(index);
        let mut nearest =
            other.side.branches.0.iter().enumerate().filter(|&(their_index, _)| is_nearest(other, their_index));
        nearest.any(|(their_index, earlier)| {
            self.predecessor(&self.side.branches.0[index], earlier).is_some_and(|my_index| is_nearest(self, my_index))
                && earlier.is_route_open_to(self.side.branches.0[index].producer)
                && !self.side.is_later_publish(index, other.side, their_index)
        })
    }

    /// Whether the branch at `index` begins a later round of a loop than the other side's. A new round is apart from
    /// the last, even if it descends from the very input that it meets.
    fn begins_later_round(&self, index: usize, other: &Self) -> bool {
        let later = &self.side.branches.0[index];
        let theirs = other.side.branches.0.iter().enumerate().filter(|(_, branch)| branch.kind == later.kind);
        let may_cross = self.side.is_own_branch(index) && (self.side.may_cross_rounds || other.side.may_cross_rounds);
        later.entered_by.is_some_and(|entry| later.is_route_open_to(entry))
            && !may_cross
            && theirs.max_by_key(|(_, branch)| branch.generation).is_some_and(|(their_index, last)| {
                !other.overlap.is_exclusive(their_index)
                    && last.generation < later.generation
                    && last.is_route_open_to(later.producer)
                    && !self.side.is_later_publish(index, other.side, their_index)
            })
    }

    /// The position at which this side has `earlier`, if `later` descends from it and is of its kind.
    fn predecessor(&self, later: &Branch, earlier: &Branch) -> Option<usize> {
        if later.kind != earlier.kind {
            return None;
        }
        let is_earlier = |&index: &usize| self.side.branches.0.get(index).is_some_and(|own| own.overlaps(earlier));
        later.ancestors.iter().find(is_earlier)
    }
}
