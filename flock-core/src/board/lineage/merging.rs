//! Merges the branches of a run's inputs into those of the run.

use std::sync::Arc;

use foldhash::HashMap;

use crate::data::bits::BitSet;
use crate::data::lineage::{Branch, BranchItems, Branches, EXTERNAL_PRODUCER, SEVERAL_PRODUCERS};

impl Branches {
    /// Merges inputs that may be rivals, such as those of a count. The branches in which they differ become one set for
    /// each kind. In a loop the sets would grow with every round, so there a branch that is already a set is left out.
    pub(in crate::board) fn of_set(inputs: &[&Self], is_in_loop: bool) -> Self {
        if let [only] = inputs {
            return Self::clone(only);
        }
        let is_kept = |branch: &Branch| !is_in_loop || branch.items().len() == 1;
        let mut set = Self::common_to(inputs);
        let common = set.0.len();
        // For each branch of each input, its position in `set`.
        let mut positions: Vec<Vec<Option<usize>>> = Vec::new();
        let mut differing: Vec<Vec<&Branch>> = Vec::new();
        for input in inputs {
            let above = input.overlap_with(&set).above;
            let position_in_set = |(index, branch)| match set.position_of(branch) {
                None if !above.contains(index) && is_kept(branch) => Some(common + add_by_kind(&mut differing, branch)),
                position => position,
            };
            positions.push(input.0.iter().enumerate().map(position_in_set).collect());
        }
        for branches in &mut differing {
            // One input may descend from another, whose own branch is then common to all and must still join the set.
            let kind = branches[0].kind;
            let last_of_kind = inputs.iter().filter_map(|input| input.of_kind(kind).next_back());
            branches.extend(last_of_kind.filter(|branch| is_kept(branch)));
            let mut branch = merge_into_one(branches);
            branch.generation = branch.generation.max(set.next_generation(kind));
            set.0.push(branch);
        }
        for (input, positions) in inputs.iter().zip(&positions) {
            set.inherit_ancestors(input, positions, common);
        }
        set.drop_old_rounds();
        set
    }

    /// The branches that all the inputs have.
    pub(in crate::board) fn common_to(inputs: &[&Self]) -> Self {
        let mut holders = HashMap::<_, Vec<&Branch>>::default();
        for branch in inputs.iter().flat_map(|input| &input.0) {
            holders.entry((branch.kind, branch.items())).or_default().push(branch);
        }
        let mut common = Self::default();
        let mut positions = Vec::new();
        for branch in &inputs[0].0 {
            let copies = &holders[&(branch.kind, branch.items())];
            let is_common = copies.len() >= inputs.len();
            positions.push(is_common.then_some(common.0.len()));
            if is_common {
                common.0.push(Branch {
                    barred: barred_from_all(copies),
                    ancestors: BitSet::default(),
                    ..branch.clone()
                });
            }
        }
        common.inherit_ancestors(inputs[0], &positions, 0);
        common
    }

    /// Adds the branches of a partner from another slot.
    pub(in crate::board) fn pair_with(&mut self, other: &Self) {
        if self == other {
            return;
        }
        let mine = self.overlap_with(other);
        let theirs = other.overlap_with(self);
        let known = self.0.len();
        let mut positions = Vec::new();
        for branch in &other.0 {
            let same = self.position_of(branch);
            let counterpart = same.or_else(|| self.0[..known].iter().position(|own| own.overlaps(branch)));
            positions.push(Some(counterpart.unwrap_or(self.0.len())));
            match counterpart {
                Some(index) => {
                    self.0[index] = Branch {
                        ancestors: self.0[index].ancestors.clone(),
                        ..merge_into_one(&[&self.0[index], branch])
                    }
                }
                None => self.0.push(Branch { ancestors: BitSet::default(), ..branch.clone() }),
            }
        }
        self.inherit_ancestors(other, &positions, 0);

        let added = positions.iter().enumerate().filter(|&(index, _)| theirs.is_exclusive(index));
        for new in added.filter_map(|(_, position)| *position) {
            for old in (0..known).filter(|&index| mine.is_exclusive(index)) {
                // A publish that is an input has the last branch of its side.
                let is_input = old + 1 == known && self.0[old].producer == EXTERNAL_PRODUCER;
                let (earlier, later) = if is_input { (new, old) } else { (old, new) };
                self.let_later_replace(earlier, later);
            }
        }
        self.drop_old_rounds();
    }

    /// Makes `later` the successor of `earlier` if they have one kind and producer. Such branches meet when a publish
    /// follows an earlier one, or in a loop through a `join`.
    fn let_later_replace(&mut self, earlier: usize, later: usize) {
        let old = &self.0[earlier];
        let new = &self.0[later];
        if old.kind == new.kind && old.producer == new.producer && !old.ancestors.contains(later) {
            self.0[later].generation = self.next_generation(old.kind);
            self.0[later].ancestors.insert(earlier);
        }
    }

    fn position_of(&self, branch: &Branch) -> Option<usize> {
        self.0.iter().position(|own| own.kind == branch.kind && own.items == branch.items)
    }

    /// Copies the ancestry of `source`, whose branches are at `positions` here. Only branches from `first` on are
    /// changed.
    fn inherit_ancestors(&mut self, source: &Self, positions: &[Option<usize>], first: usize) {
        for (branch, position) in source.0.iter().zip(positions) {
            let Some(position) = position.filter(|&position| position >= first) else { continue };
            let moved = branch.ancestors.iter().filter_map(|index| *positions.get(index)?);
            self.0[position].ancestors.union_with(&moved.filter(|&ancestor| ancestor != position).collect());
        }
    }
}

/// Adds a branch to the list for its kind, and returns the index of that list.
fn add_by_kind<'a>(lists: &mut Vec<Vec<&'a Branch>>, branch: &'a Branch) -> usize {
    let position = lists.iter().position(|list| list[0].kind == branch.kind).unwrap_or(lists.len());
    if position == lists.len() {
        lists.push(Vec::new());
    }
    lists[position].push(branch);
    position
}

/// One branch that stands for all of `branches`, which are of one kind.
fn merge_into_one(branches: &[&Branch]) -> Branch {
    let first = branches[0];
    let mut items: Vec<u64> = branches.iter().flat_map(|branch| branch.items()).copied().collect();
    items.sort_unstable();
    items.dedup();
    let has_one_producer = branches.iter().all(|branch| branch.producer == first.producer);
    Branch {
        kind: first.kind,
        items: if let [item] = items[..] { BranchItems::One(item) } else { BranchItems::Many(items.into()) },
        producer: if has_one_producer { first.producer } else { SEVERAL_PRODUCERS },
        order: branches.iter().map(|branch| branch.order).max().unwrap_or_default(),
        generation: branches.iter().map(|branch| branch.generation).max().unwrap_or_default(),
        entered_by: first.entered_by,
        barred: barred_from_all(branches),
        ancestors: BitSet::default(),
    }
}

/// The producers that every one of `branches` bars.
fn barred_from_all(branches: &[&Branch]) -> Option<Arc<Vec<u64>>> {
    let mut barred = Vec::clone(branches[0].barred.as_ref()?);
    barred.retain(|&producer| branches.iter().all(|branch| !branch.is_route_open_to(producer)));
    (!barred.is_empty()).then(|| Arc::new(barred))
}
