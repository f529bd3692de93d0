//! The marks of a run, from those of its inputs.

use std::sync::Arc;

use foldhash::HashMap;

use crate::data::bits::Bits;
use crate::data::lineage::{Branch, Branches, Items, OUTSIDE, SEVERAL};

impl Branches {
    /// Of inputs that a gate has collected. What they differ in becomes one set for each kind.
    /// In a loop that would grow with every round, so there it leaves out what is a set already.
    pub(in crate::board) fn of_set(members: &[&Self], is_in_loop: bool) -> Self {
        if let [only] = members {
            return Self::clone(only);
        }
        let is_kept = |mark: &Branch| !is_in_loop || mark.items().len() == 1;
        let mut set = Self::common_to(members);
        let common = set.0.len();
        // Where each mark of each member has gone.
        let mut places: Vec<Vec<Option<usize>>> = Vec::new();
        let mut differing: Vec<Vec<&Branch>> = Vec::new();
        for member in members {
            let above = member.shared_with(&set).above;
            let place_of = |(at, mark)| match set.position_of(mark) {
                None if !above.contains(at) && is_kept(mark) => Some(common + add_by_kind(&mut differing, mark)),
                place => place,
            };
            places.push(member.0.iter().enumerate().map(place_of).collect());
        }
        for branches in &mut differing {
            // One member may descend from another, whose own mark all of them then have.
            let kind = branches[0].kind;
            branches
                .extend(members.iter().filter_map(|member| member.of_kind(kind).next_back()).filter(|it| is_kept(it)));
            let mut mark = fold(branches);
            mark.generation = mark.generation.max(set.next_generation(kind));
            set.0.push(mark);
        }
        for (member, places) in members.iter().zip(&places) {
            set.inherit_ancestors(member, places, common);
        }
        set.drop_old_rounds();
        set
    }

    /// What all of them descend from.
    pub(in crate::board) fn common_to(members: &[&Self]) -> Self {
        let mut holders = HashMap::<_, Vec<&Branch>>::default();
        for mark in members.iter().flat_map(|member| &member.0) {
            holders.entry((mark.kind, mark.items())).or_default().push(mark);
        }
        let mut common = Self::default();
        let mut places = Vec::new();
        for mark in &members[0].0 {
            let copies = &holders[&(mark.kind, mark.items())];
            let is_common = copies.len() >= members.len();
            places.push(is_common.then_some(common.0.len()));
            if is_common {
                common.0.push(Branch { barred: barred_from_all(copies), ancestors: Bits::default(), ..mark.clone() });
            }
        }
        common.inherit_ancestors(members[0], &places, 0);
        common
    }

    /// Adds those of a partner.
    pub(in crate::board) fn pair_with(&mut self, other: &Self) {
        if self == other {
            return;
        }
        let mine = self.shared_with(other);
        let theirs = other.shared_with(self);
        let known = self.0.len();
        let mut places = Vec::new();
        for mark in &other.0 {
            let same = self.position_of(mark);
            let met = same.or_else(|| self.0[..known].iter().position(|own| own.meets(mark)));
            places.push(Some(met.unwrap_or(self.0.len())));
            match met {
                Some(at) => {
                    self.0[at] = Branch { ancestors: self.0[at].ancestors.clone(), ..fold(&[&self.0[at], mark]) }
                }
                None => self.0.push(Branch { ancestors: Bits::default(), ..mark.clone() }),
            }
        }
        self.inherit_ancestors(other, &places, 0);

        let added = places.iter().enumerate().filter(|&(at, _)| theirs.is_private(at));
        for new in added.filter_map(|(_, place)| *place) {
            for old in (0..known).filter(|&at| mine.is_private(at)) {
                // A publish that is an input has the last mark of its side.
                let is_input = old + 1 == known && self.0[old].producer == OUTSIDE;
                let (earlier, later) = if is_input { (new, old) } else { (old, new) };
                self.let_later_replace(earlier, later);
            }
        }
        self.drop_old_rounds();
    }

    /// Two of one type and producer meet as a later answer and the last, or in a loop through a `join`.
    fn let_later_replace(&mut self, earlier: usize, later: usize) {
        let (one, other) = (&self.0[earlier], &self.0[later]);
        if (one.kind, one.producer) == (other.kind, other.producer) && !one.ancestors.contains(later) {
            self.0[later].generation = self.next_generation(one.kind);
            self.0[later].ancestors.insert(earlier);
        }
    }

    fn position_of(&self, mark: &Branch) -> Option<usize> {
        self.0.iter().position(|own| own.kind == mark.kind && own.items == mark.items)
    }

    /// `places` says where each mark of `source` is here. Only those from `first` on are changed.
    fn inherit_ancestors(&mut self, source: &Self, places: &[Option<usize>], first: usize) {
        for (mark, place) in source.0.iter().zip(places) {
            let Some(place) = place.filter(|&place| place >= first) else { continue };
            let moved = mark.ancestors.iter().filter_map(|at| *places.get(at)?);
            self.0[place].ancestors.add_all(&moved.filter(|&ancestor| ancestor != place).collect());
        }
    }
}

/// Gives the position of the list for its kind.
fn add_by_kind<'a>(lists: &mut Vec<Vec<&'a Branch>>, mark: &'a Branch) -> usize {
    let place = lists.iter().position(|list| list[0].kind == mark.kind).unwrap_or(lists.len());
    lists.resize_with(lists.len().max(place + 1), Vec::new);
    lists[place].push(mark);
    place
}

/// One mark that stands for all of these, which are of one kind.
fn fold(branches: &[&Branch]) -> Branch {
    let first = branches[0];
    let mut items: Vec<u64> = branches.iter().flat_map(|mark| mark.items()).copied().collect();
    items.sort_unstable();
    items.dedup();
    Branch {
        kind: first.kind,
        items: if let [item] = items[..] { Items::One(item) } else { Items::Many(items.into()) },
        producer: if branches.iter().all(|mark| mark.producer == first.producer) { first.producer } else { SEVERAL },
        order: branches.iter().map(|mark| mark.order).max().unwrap_or_default(),
        generation: branches.iter().map(|mark| mark.generation).max().unwrap_or_default(),
        entered_by: first.entered_by,
        barred: barred_from_all(branches),
        ancestors: Bits::default(),
    }
}

fn barred_from_all(branches: &[&Branch]) -> Option<Arc<Vec<u64>>> {
    let mut barred = Vec::clone(branches[0].barred.as_ref()?);
    barred.retain(|&producer| branches.iter().all(|mark| !mark.way_is_open_to(producer)));
    (!barred.is_empty()).then(|| Arc::new(barred))
}
