//! Sorts what an `all(..)` has collected, in an order that does not depend on which run ended first.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::board::Plan;
use crate::data::lineage::{Branch, Branches};

/// Orders branches by their fields, first to last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BranchSortKey {
    generation: u32,
    /// The position in a fan-out, or the time of a publish.
    order: u64,
    producer_position: usize,
}

impl Plan {
    /// Sorts by branch, outermost first. Items whose branches do not tell them apart keep their order.
    pub(crate) fn sort_by_branch<T>(&self, items: &mut [T], branches_of: impl Fn(&T) -> &Branches) {
        let mut items_with_kind = HashMap::<u64, usize>::default();
        for branches in items.iter().map(&branches_of) {
            for branch in branches.sortable().filter(|branch| branches.is_last_of_kind(branch)) {
                *items_with_kind.entry(branch.kind).or_default() += 1;
            }
        }
        let count = items.len();
        // A branch that only some items have says nothing of their order, unless it is a fan-out or a publish.
        let decisive_keys = |item: &T| {
            let branches = branches_of(item);
            let is_decisive = |branch: &&Branch| {
                branch.order > 0 || (branches.is_last_of_kind(branch) && items_with_kind[&branch.kind] == count)
            };
            SmallVec::<[_; 2]>::from_iter(branches.sortable().filter(is_decisive).map(|branch| self.sort_key(branch)))
        };
        items.sort_by_cached_key(decisive_keys);

        let all_keys =
            |item: &T| Vec::from_iter(branches_of(item).sortable().map(|branch| (self.sort_key(branch), branch.kind)));
        for tied in items.chunk_by_mut(|a, b| decisive_keys(a) == decisive_keys(b)).filter(|tied| tied.len() > 1) {
            tied.sort_by_cached_key(all_keys);
        }
    }

    fn sort_key(&self, branch: &Branch) -> BranchSortKey {
        // A publish has 0, and so comes before every agent.
        let producer_position = self.positions.get(&branch.producer).copied().unwrap_or_default();
        BranchSortKey { generation: branch.generation, order: branch.order, producer_position }
    }
}

impl Branches {
    /// Leaves out the branches of format 1, whose artifacts stay in the order of their arrival.
    fn sortable(&self) -> impl Iterator<Item = &Branch> {
        self.0.iter().filter(|branch| !branch.is_format_1())
    }

    fn is_last_of_kind(&self, branch: &Branch) -> bool {
        self.of_kind(branch.kind).next_back().is_some_and(|last| std::ptr::eq(last, branch))
    }
}
