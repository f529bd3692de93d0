//! The order of what an `all(..)` has collected, which must not depend on which run ended first.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::board::Plan;
use crate::data::lineage::{Branch, Branches};

/// The round, the place in a fan-out or the time of a publish, and the producer's place among the agents.
type Step = (u32, u64, usize);

impl Plan {
    /// Sorts by branch, outermost first. Items whose marks do not tell them apart keep their order.
    pub(in crate::board) fn sort_by_branch<T>(&self, items: &mut [T], branches_of: impl Fn(&T) -> &Branches) {
        let mut holders = HashMap::<u64, usize>::default();
        for branches in items.iter().map(&branches_of) {
            for mark in branches.current().filter(|mark| branches.is_last(mark)) {
                *holders.entry(mark.kind).or_default() += 1;
            }
        }
        let count = items.len();
        // A step that only some items have taken says nothing of their order, unless it is a fan-out.
        let branch = |item: &T| {
            let branches = branches_of(item);
            let is_decisive =
                |mark: &&Branch| mark.order > 0 || (branches.is_last(mark) && holders[&mark.kind] == count);
            SmallVec::<[_; 2]>::from_iter(branches.current().filter(is_decisive).map(|mark| self.step(mark)))
        };
        items.sort_by_cached_key(branch);

        let whole = |item: &T| Vec::from_iter(branches_of(item).current().map(|mark| (self.step(mark), mark.kind)));
        for alike in items.chunk_by_mut(|a, b| branch(a) == branch(b)).filter(|alike| alike.len() > 1) {
            alike.sort_by_cached_key(whole);
        }
    }

    fn step(&self, mark: &Branch) -> Step {
        (mark.generation, mark.order, self.marked.place_of(mark.producer))
    }
}

impl Branches {
    /// What format 1 has marked stays in the order of its arrival.
    fn current(&self) -> impl Iterator<Item = &Branch> {
        self.0.iter().filter(|mark| !mark.is_of_format_1())
    }

    fn is_last(&self, mark: &Branch) -> bool {
        self.of_kind(mark.kind).next_back().is_some_and(|last| std::ptr::eq(last, mark))
    }
}
