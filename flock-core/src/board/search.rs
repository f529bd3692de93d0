//! A backtracking search for the oldest group that has one given input.

use smallvec::SmallVec;

use super::lineage::Side;
use super::pairing::Pool;
use super::queue::Fit;
use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Input, Seq};
use crate::data::bits::Bits;
use crate::data::lineage::Lineage;
use crate::spec::GateSpec;

/// Whether an input that begins a round of a loop may have partners of the round before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounds {
    Same,
    Adjacent,
}

/// Says whether a held input may join one that is chosen. `None` stands for the given input.
type Admits<'a> = &'a dyn Fn(Option<HeldKey>, HeldKey) -> bool;

pub(super) struct Search<'a> {
    spec: &'a GateSpec,
    pool: &'a Pool,
    /// The given input comes first, and has no key.
    chosen: SmallVec<[Choice<'a>; 4]>,
    /// That of the given input, which may be in the pool itself.
    given: Seq,
    skipped_slots: Bits,
    rounds: Rounds,
    admits: Admits<'a>,
}

struct Choice<'a> {
    slot: usize,
    side: Option<Side<'a>>,
    tenant: Option<&'a str>,
    held: Option<(Seq, HeldKey)>,
}

impl<'a> Search<'a> {
    /// `lineage` is that of the input in its slot, or `None` where branches do not count.
    pub(super) fn new<T: ArtifactRef>(
        spec: &'a GateSpec,
        pool: &'a Pool,
        input: &'a Input<T>,
        lineage: Option<&'a Lineage>,
        rounds: Rounds,
        admits: Admits<'a>,
    ) -> Self {
        let first = Choice {
            slot: input.gate_match.slot,
            side: lineage.map(|lineage| input.side(lineage)),
            tenant: input.gate_match.tenant().map(|tenant| &**tenant),
            held: None,
        };
        let chosen = SmallVec::from_iter([first]);
        Self { spec, pool, chosen, given: input.seq, skipped_slots: Bits::default(), rounds, admits }
    }

    /// Leaves these slots unfilled.
    pub(super) fn without(self, skipped_slots: Bits) -> Self {
        Self { skipped_slots, ..self }
    }

    pub(super) fn partners(mut self) -> Option<SmallVec<[HeldKey; 4]>> {
        self.complete().then(|| self.chosen.iter().filter_map(|choice| Some(choice.held?.1)).collect())
    }

    fn complete(&mut self) -> bool {
        let open = (0..self.pool.len()).filter(|&slot| self.lacks(slot) > 0);
        // Taking turns between the slots rules out a wrong branch after one choice, not after a whole count.
        let Some(slot) = open.clone().min_by_key(|&slot| self.of_slot(slot).count()) else { return true };
        let cannot_fill = |slot: usize| {
            let (fit, lacks) = (self.fit(slot), self.lacks(slot));
            self.pool[slot].len() < lacks
                || self.pool[slot].fitting(&fit, self.last_chosen(slot)).nth(lacks - 1).is_none()
        };
        if open.filter(|&other| other != slot || self.lacks(slot) > 1).any(cannot_fill) {
            return false;
        }
        let (pool, fit) = (self.pool, self.fit(slot));
        for entry in pool[slot].fitting(&fit, self.last_chosen(slot)) {
            if entry.seq == self.given || !self.may_join(slot, entry.value) {
                continue;
            }
            let held = Some((entry.seq, entry.value));
            self.chosen.push(Choice { slot, side: entry.side(), tenant: entry.tenant.as_deref(), held });
            if self.complete() {
                return true;
            }
            self.chosen.pop();
        }
        false
    }

    fn may_join(&self, slot: usize, new: HeldKey) -> bool {
        let mut others = self.chosen.iter().filter(|choice| choice.slot != slot);
        others.all(|choice| (self.admits)(choice.held.map(|(_, key)| key), new))
    }

    fn of_slot(&self, slot: usize) -> impl Iterator<Item = &Choice<'a>> {
        self.chosen.iter().filter(move |choice| choice.slot == slot)
    }

    fn lacks(&self, slot: usize) -> usize {
        if self.skipped_slots.contains(slot) {
            return 0;
        }
        self.spec.slots[slot].take.paired() - self.of_slot(slot).count()
    }

    fn last_chosen(&self, slot: usize) -> Seq {
        self.of_slot(slot).filter_map(|choice| choice.held).last().map_or(0, |(seq, _)| seq)
    }

    /// Branches keep different types apart; tenants keep everything apart.
    fn fit(&self, slot: usize) -> Fit<'a> {
        let sides = self.chosen.iter().filter(|choice| choice.slot != slot).filter_map(|choice| choice.side);
        Fit {
            sides: sides.map(|side| Side { may_cross_rounds: self.rounds == Rounds::Adjacent, ..side }).collect(),
            tenant: self.chosen.iter().find_map(|choice| choice.tenant),
        }
    }
}
