//! A backtracking search of a pool for the oldest partners that complete a group with one given input.

use smallvec::SmallVec;

use super::indexed_queue::Fit;
use super::lineage::Side;
use super::pairing::Pool;
use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Input, Seq};
use crate::data::bits::BitSet;
use crate::data::lineage::Lineage;
use crate::spec::GateSpec;

/// Whether an input that begins a round of a loop may have partners of the round before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounds {
    Same,
    Adjacent,
}

/// Says whether a held input (the second key) may join a chosen one. `None` stands for the given input.
type Admits<'a> = &'a dyn Fn(Option<HeldKey>, HeldKey) -> bool;

pub(super) struct PartnerSearch<'a> {
    spec: &'a GateSpec,
    pool: &'a Pool,
    /// The group so far. The given input comes first.
    chosen: SmallVec<[Choice<'a>; 4]>,
    /// The sequence number of the given input, which may itself be in the pool.
    given: Seq,
    skipped_slots: BitSet,
    rounds: Rounds,
    admits: Admits<'a>,
}

/// One input of the group so far.
struct Choice<'a> {
    slot: usize,
    side: Option<Side<'a>>,
    tenant: Option<&'a str>,
    /// `None` for the given input.
    held: Option<(Seq, HeldKey)>,
}

impl<'a> PartnerSearch<'a> {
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
        Self { spec, pool, chosen, given: input.seq, skipped_slots: BitSet::default(), rounds, admits }
    }

    /// Leaves these slots unfilled.
    pub(super) fn skipping_slots(self, skipped_slots: BitSet) -> Self {
        Self { skipped_slots, ..self }
    }

    pub(super) fn partners(mut self) -> Option<SmallVec<[HeldKey; 4]>> {
        let missing = (0..self.pool.len()).map(|slot| self.lacks(slot)).sum();
        self.complete(missing).then(|| self.chosen.iter().filter_map(|choice| Some(choice.held?.1)).collect())
    }

    /// Finds the `missing` inputs. If that is impossible it returns false, and leaves `chosen` as it was.
    fn complete(&mut self, missing: usize) -> bool {
        if missing == 0 {
            return true;
        }
        let unfilled = (0..self.pool.len()).filter(|&slot| self.lacks(slot) > 0);
        // Alternating between the slots rules out a wrong branch after one choice, not after a whole count.
        let Some(slot) = unfilled.clone().min_by_key(|&slot| self.chosen_in(slot).count()) else { return true };
        let cannot_fill = |slot: usize| {
            let fit = self.fit(slot);
            let lacks = self.lacks(slot);
            self.pool[slot].len() < lacks
                || self.pool[slot].fitting(&fit, self.last_chosen(slot)).nth(lacks - 1).is_none()
        };
        if missing > 1 && unfilled.filter(|&other| other != slot || self.lacks(slot) > 1).any(cannot_fill) {
            return false;
        }
        let pool = self.pool;
        let fit = self.fit(slot);
        for entry in pool[slot].fitting(&fit, self.last_chosen(slot)) {
            if entry.seq == self.given || !self.may_join(slot, entry.value) {
                continue;
            }
            let held = Some((entry.seq, entry.value));
            self.chosen.push(Choice { slot, side: entry.side(), tenant: entry.tenant.as_deref(), held });
            if self.complete(missing - 1) {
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

    fn chosen_in(&self, slot: usize) -> impl Iterator<Item = &Choice<'a>> {
        self.chosen.iter().filter(move |choice| choice.slot == slot)
    }

    /// How many more inputs this slot needs.
    fn lacks(&self, slot: usize) -> usize {
        if self.skipped_slots.contains(slot) {
            return 0;
        }
        self.spec.slots[slot].take.paired_count() - self.chosen_in(slot).count()
    }

    fn last_chosen(&self, slot: usize) -> Seq {
        self.chosen_in(slot).filter_map(|choice| choice.held).last().map_or(0, |(seq, _)| seq)
    }

    /// The filter for the next input of a slot. Branches count only between different slots, and tenants among all
    /// inputs.
    fn fit(&self, slot: usize) -> Fit<'a> {
        let sides = self.chosen.iter().filter(|choice| choice.slot != slot).filter_map(|choice| choice.side);
        Fit {
            sides: sides.map(|side| Side { may_cross_rounds: self.rounds == Rounds::Adjacent, ..side }).collect(),
            tenant: self.chosen.iter().find_map(|choice| choice.tenant),
        }
    }
}
