//! Whether two artifacts belong together.

use serde::{Deserialize, Serialize};

use super::Shared;
use crate::data::lineage::{Branch, Branches, Items, OUTSIDE};

/// What else a publish has set off towards a gate. Its JSON is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Company {
    /// Another gate that leads there has accepted it, or it is no publish.
    #[default]
    Relatives,
    /// None has, so it is no rival of an earlier publish of its type.
    Alone,
    /// None could, so the publishes of its type take turns at this gate, in whatever order they have reached it.
    Queue,
}

impl Company {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// What the marks on one side of a comparison belong to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::board) enum Role {
    /// A group, a failure, or an input that has no mark of its own.
    #[default]
    Descendant,
    /// A run under way, whose outputs may catch up with a later round.
    Run,
    /// An input whose own mark is the last.
    Input(Company),
}

impl Role {
    pub(in crate::board) fn of_input(branches: &Branches, fingerprint: u64, company: Company) -> Self {
        if branches.own(fingerprint).is_some() { Self::Input(company) } else { Self::Descendant }
    }
}

#[derive(Clone, Copy)]
pub(in crate::board) struct Side<'a> {
    pub(in crate::board) branches: &'a Branches,
    pub(in crate::board) role: Role,
    /// Lets an input that itself begins a round, on either side, pair with the round before.
    pub(in crate::board) may_cross_rounds: bool,
}

/// One side, as it stands to the other.
struct View<'a> {
    side: Side<'a>,
    shared: Shared,
}

impl<'a> Side<'a> {
    pub(in crate::board) fn new(branches: &'a Branches, role: Role) -> Self {
        Self { branches, role, may_cross_rounds: false }
    }

    pub(in crate::board) fn may_pair(self, other: Self) -> bool {
        if std::ptr::eq(self.branches, other.branches) {
            return true;
        }
        let mine = View { side: self, shared: self.branches.shared_with(other.branches) };
        let theirs = View { side: other, shared: other.branches.shared_with(self.branches) };
        if mine.has_rival_in(&theirs) {
            return false;
        }
        // Where each has moved on with another type, as two debaters do, both are in the next round.
        match (mine.is_ahead_of(&theirs), theirs.is_ahead_of(&mine)) {
            (true, false) => other.role == Role::Run,
            (false, true) => self.role == Role::Run,
            _ => true,
        }
    }

    /// Keys and items for an index: two sides that have one key with different items never pair.
    pub(in crate::board) fn branches(self) -> impl Iterator<Item = (u64, &'a [u64])> {
        let branches = self.branches;
        let tells_branch = move |&(at, mark): &(usize, &Branch)| {
            let is_item = mark.order > 0 || mark.is_of_format_1();
            // A publish changes its generation when it takes the place of another, so only the last one tells.
            let is_alike = |other: &&Branch| match mark.producer {
                OUTSIDE => other.generation >= mark.generation,
                producer => (other.producer, other.generation) == (producer, mark.generation),
            };
            let is_alone = self.is_own(at) && self.role != Role::Input(Company::Relatives);
            is_item && !is_alone && branches.of_kind(mark.kind).filter(is_alike).count() == 1
        };
        let key = |mark: &Branch| mark.kind ^ mark.producer.rotate_left(1) ^ u64::from(mark.generation);
        branches.0.iter().enumerate().filter(tells_branch).map(move |(_, mark)| (key(mark), mark.items()))
    }

    /// The type and the order of a publish that names nothing, and fits only what comes of earlier ones of its type.
    pub(in crate::board) fn lone_publish(self) -> Option<(u64, u64)> {
        let [own] = &self.branches.0[..] else { return None };
        (self.role == Role::Input(Company::Alone)).then_some((own.kind, own.order))
    }

    /// No lone publish of this type fits whose order is lower.
    pub(in crate::board) fn first_order_of(self, kind: u64) -> u64 {
        let order = |mark: &Branch| if let Items::One(_) = mark.items { mark.order } else { 0 };
        self.branches.of_kind(kind).filter(|mark| mark.producer == OUTSIDE).map(order).min().unwrap_or_default()
    }

    fn is_own(self, at: usize) -> bool {
        matches!(self.role, Role::Input(_)) && at + 1 == self.branches.0.len()
    }

    /// A later answer is no rival of an earlier one, unless `other` comes of a reply to that one.
    fn answers_after(self, at: usize, other: Self, earlier_at: usize) -> bool {
        let earlier = &other.branches.0[earlier_at];
        let replies_to_it = |mark: &Branch| {
            mark.producer == OUTSIDE && mark.kind != earlier.kind && mark.ancestors.contains(earlier_at)
        };
        let is_later = match self.role {
            Role::Input(Company::Alone) => earlier.order < self.branches.0[at].order,
            role => role == Role::Input(Company::Queue),
        };
        is_later && self.is_own(at) && earlier.producer == OUTSIDE && !other.branches.0.iter().any(replies_to_it)
    }
}

impl View<'_> {
    /// The marks on the way from the nearest common ancestors.
    fn private(&self) -> impl Iterator<Item = (usize, &Branch)> {
        self.side.branches.0.iter().enumerate().filter(|&(at, _)| self.shared.is_private(at))
    }

    fn has_rival_in(&self, other: &Self) -> bool {
        self.private().any(|(at, mine)| {
            other.private().any(|(their_at, theirs)| {
                mine.kind == theirs.kind
                    && (mine.way_is_open_to(theirs.producer) || theirs.way_is_open_to(mine.producer))
                    && !self.side.answers_after(at, other.side, their_at)
                    && !other.side.answers_after(their_at, self.side, at)
            })
        })
    }

    /// Whether it descends from the successor of something that both descend from.
    fn is_ahead_of(&self, other: &Self) -> bool {
        let mut successors = self.private().filter(|(_, later)| later.generation > 0);
        successors.any(|(at, _)| self.replaces_nearest(at, other) || self.begins_later_round(at, other))
    }

    /// What was made from an artifact, such as its translation, is its rival only if it can take that one's way.
    fn replaces_nearest(&self, at: usize, other: &Self) -> bool {
        let is_nearest = |view: &Self, at: usize| view.shared.common.contains(at) && !view.shared.above.contains(at);
        let mut nearest = other.side.branches.0.iter().enumerate().filter(|&(their_at, _)| is_nearest(other, their_at));
        nearest.any(|(their_at, earlier)| {
            self.predecessor(&self.side.branches.0[at], earlier).is_some_and(|my_at| is_nearest(self, my_at))
                && earlier.way_is_open_to(self.side.branches.0[at].producer)
                && !self.side.answers_after(at, other.side, their_at)
        })
    }

    /// A new round is apart from the last, even if it descends from the very input that it meets.
    fn begins_later_round(&self, at: usize, other: &Self) -> bool {
        let later = &self.side.branches.0[at];
        let theirs = other.side.branches.0.iter().enumerate().filter(|(_, mark)| mark.kind == later.kind);
        let may_cross = self.side.is_own(at) && (self.side.may_cross_rounds || other.side.may_cross_rounds);
        later.entered_by.is_some_and(|entry| later.way_is_open_to(entry))
            && !may_cross
            && theirs.max_by_key(|(_, mark)| mark.generation).is_some_and(|(their_at, last)| {
                !other.shared.is_private(their_at)
                    && last.generation < later.generation
                    && last.way_is_open_to(later.producer)
                    && !self.side.answers_after(at, other.side, their_at)
            })
    }

    /// Where this side has `earlier`, if `later` descends from it and is of its kind.
    fn predecessor(&self, later: &Branch, earlier: &Branch) -> Option<usize> {
        let is_it = |&at: &usize| self.side.branches.0.get(at).is_some_and(|mark| mark.meets(earlier));
        (later.kind == earlier.kind).then(|| later.ancestors.iter().find(is_it))?
    }
}
