//! Has an `all(..)` wait for an upstream gate that lacks only what somebody outside will publish.

use smallvec::SmallVec;

use super::lineage::{Role, Side};
use super::pairing::Scope;
use super::queue::Fit;
use super::search::{Rounds, Search};
use super::waiting_inputs::{GroupKey, HeldKey};
use super::{ArtifactRef, Board, GateId};
use crate::data::bits::Bits;
use crate::data::lineage::{Branches, Lineage};

impl<T: ArtifactRef> Board<T> {
    /// Has an armed group watch one such gate on its branch. False if there is none.
    pub(super) fn await_answer(&mut self, group: GroupKey, lineage: &Lineage, fit: &Fit<'_>) -> bool {
        if self.plan.gates[self.groups[group].gate].asking.is_empty() {
            return false;
        }
        self.skip_released(&lineage.cascade);
        let planned = &self.plan.gates[self.groups[group].gate];
        let any_branch = Fit { tenant: fit.tenant, ..Fit::default() };
        let fit = if planned.awaits_every_branch { &any_branch } else { fit };
        let question = planned.asking.iter().find_map(|&gate| {
            let held =
                self.waiting_at(gate, lineage, fit).find_map(|key| self.lacking_only_answers(key, &lineage.branches));
            Some((gate, held?))
        });
        let Some((gate, held)) = question else { return false };
        self.groups[group].asking = Some(gate);
        held.into_iter().for_each(|key| self.held[key].watchers.push(group));
        true
    }

    /// One of the inputs that this group watched has left its gate.
    pub(super) fn end_question(&mut self, key: GroupKey) {
        if self.groups.get_mut(key).is_some_and(|group| group.asking.take().is_some()) {
            self.to_recheck.push_back(key);
        }
    }

    /// Every firing needs an input of each slot, so where agents fill one, that is enough to look at.
    fn waiting_at(&self, gate: GateId, lineage: &Lineage, fit: &Fit<'_>) -> impl Iterator<Item = HeldKey> {
        let planned = &self.plan.gates[gate];
        let is_paired = |slot: &usize| planned.spec.slots[*slot].take.paired() > 0;
        let made_here = (0..planned.slots.len()).filter(is_paired).find(|&slot| !planned.slots[slot].is_from_outside);
        let lines = self.pools.get(&(gate, Scope::Cascade(lineage.cascade.clone()))).into_iter().flatten();
        let lines = lines.enumerate().filter(move |(slot, _)| made_here.is_none_or(|only| only == *slot));
        let pooled = lines.flat_map(|(_, queue)| queue.fitting(fit, 0)).map(|entry| entry.value);
        // It is what will be made of the input that must fit, and that is no later answer.
        let fits = |key: &HeldKey| {
            let input = &self.held[*key].input;
            let lineage = self.plan.entering(input.gate_match.gate, input.gate_match.slot, &input.artifact);
            let side = Side::new(&lineage.branches, Role::Descendant);
            fit.admits_input(Some(side), input.gate_match.tenant().map(|tenant| &**tenant))
        };
        pooled.chain(self.founder(gate, &lineage.cascade).filter(|_| planned.open)).filter(fits)
    }

    /// It and its partners, if all else that they lack may still be published.
    fn lacking_only_answers(&self, key: HeldKey, collector: &Branches) -> Option<SmallVec<[HeldKey; 4]>> {
        let input = &self.held[key].input;
        let (gate, branches) = (&self.plan.gates[input.gate_match.gate], &input.artifact.lineage().branches);
        if branches.are_of_format_1() {
            return None;
        }
        let may_come = |slot: &usize| {
            let (planned, kind) = (&gate.slots[*slot], gate.spec.slots[*slot].info.name_hash);
            let has_room = |branches: &Branches| branches.leave_room_for(kind, planned.may_come_alone);
            planned.is_from_outside && (*slot == input.gate_match.slot || (has_room(branches) && has_room(collector)))
        };
        let awaited: Bits = (0..gate.slots.len()).filter(may_come).collect();
        let lineage = self.plan.entering(input.gate_match.gate, input.gate_match.slot, &input.artifact);
        let empty = gate.empty_pool();
        let pool = self.pools.get(&(input.gate_match.gate, input.cascade_scope())).unwrap_or(&empty);
        let admits = self.honouring_replies(input);
        let search = Search::new(gate.spec, pool, input, Some(&lineage), Rounds::Same, &admits);
        let mut held = search.without(awaited).partners()?;
        held.push(key);
        Some(held)
    }
}
