//! Makes an `all(..)` or a `maybe(..)` wait for an upstream gate that lacks only outside publishes, such as a person's
//! approval.

use smallvec::SmallVec;

use super::indexed_queue::Fit;
use super::lineage::{Side, SideRole};
use super::pairing::PoolScope;
use super::partner_search::{PartnerSearch, Rounds};
use super::waiting_inputs::{GroupKey, HeldKey};
use super::{ArtifactRef, Board, GateId};
use crate::data::bits::BitSet;
use crate::data::lineage::{Branches, Lineage};

impl<T: ArtifactRef> Board<T> {
    /// Makes an armed group watch the inputs of one such gate on its branch. Returns whether there is one.
    /// `maybe` is the slot that waits, unless that is the gate's `all(..)`.
    pub(super) fn watch_gate_awaiting_publish(
        &mut self,
        group: GroupKey,
        maybe: Option<usize>,
        lineage: &Lineage,
        fit: &Fit<'_>,
    ) -> bool {
        if self.plan.gates[self.groups[group].gate].gates_awaited_by(maybe).is_empty() {
            return false;
        }
        self.prune_released(&lineage.cascade);
        let planned = &self.plan.gates[self.groups[group].gate];
        let any_branch = Fit { tenant: fit.tenant, ..Fit::default() };
        let fit = if planned.awaits_every_branch { &any_branch } else { fit };
        let awaiting = planned.gates_awaited_by(maybe).iter().find_map(|&gate| {
            let mut waiting = self.inputs_waiting_at(gate, lineage, fit);
            let inputs = waiting.find_map(|key| self.group_lacking_only_publishes(key, &lineage.branches))?;
            Some((gate, inputs))
        });
        let Some((gate, inputs)) = awaiting else { return false };
        self.groups[group].watched_gate = Some(gate);
        for key in inputs {
            self.held[key].watchers.push(group);
        }
        true
    }

    /// Queues an armed group for another check, because an input that it watched has left its gate.
    pub(super) fn recheck_watcher(&mut self, key: GroupKey) {
        if self.groups.get_mut(key).is_some_and(|group| group.watched_gate.take().is_some()) {
            self.to_recheck.push_back(key);
        }
    }

    /// The inputs of this cascade that lack partners at `gate`, and whose descendants would pass `fit`.
    fn inputs_waiting_at(&self, gate: GateId, lineage: &Lineage, fit: &Fit<'_>) -> impl Iterator<Item = HeldKey> {
        let planned = &self.plan.gates[gate];
        // Every firing needs an input of each slot, so one slot that only agents fill is enough to search.
        let is_paired = |slot: &usize| planned.spec.slots[*slot].take.paired_count() > 0;
        let agent_slot = (0..planned.slots.len()).filter(is_paired).find(|&slot| !planned.slots[slot].is_from_outside);
        let queues = self.pools.get(&(gate, PoolScope::Cascade(lineage.cascade.clone()))).into_iter().flatten();
        let searched = queues.enumerate().filter(move |(slot, _)| agent_slot.is_none_or(|only| only == *slot));
        let pooled = searched.flat_map(|(_, queue)| queue.fitting(fit, 0)).map(|entry| entry.value);
        let root = self.uncorrelated_root(gate, &lineage.cascade).filter(|_| planned.pairs_uncorrelated);
        // The input's descendants must fit, and they lack the exception that a later publish has from being a rival.
        let descendants_fit = |key: &HeldKey| {
            let input = &self.held[*key].input;
            let lineage = self.plan.lineage_in_slot(input.gate_match.gate, input.gate_match.slot, &input.artifact);
            let side = Side::new(&lineage.branches, SideRole::Descendant);
            fit.admits_input(Some(side), input.gate_match.tenant().map(|tenant| &**tenant))
        };
        pooled.chain(root).filter(descendants_fit)
    }

    /// A held input and its partners so far, if everything else that they lack may still be published.
    /// `armed` has the branches of the group that would wait for them.
    fn group_lacking_only_publishes(&self, key: HeldKey, armed: &Branches) -> Option<SmallVec<[HeldKey; 4]>> {
        let input = &self.held[key].input;
        let gate = &self.plan.gates[input.gate_match.gate];
        let branches = &input.artifact.lineage().branches;
        if branches.is_format_1() {
            return None;
        }
        let may_be_published = |slot: &usize| {
            let planned = &gate.slots[*slot];
            let kind = gate.spec.slots[*slot].info.name_hash;
            let expects = |branches: &Branches| branches.may_expect_publish(kind, planned.may_come_alone);
            planned.is_from_outside && (*slot == input.gate_match.slot || (expects(branches) && expects(armed)))
        };
        let awaited: BitSet = (0..gate.slots.len()).filter(may_be_published).collect();
        let lineage = self.plan.lineage_in_slot(input.gate_match.gate, input.gate_match.slot, &input.artifact);
        let empty = gate.empty_pool();
        let pool = self.pools.get(&(input.gate_match.gate, input.cascade_scope())).unwrap_or(&empty);
        let admits = self.reply_check(input);
        let search = PartnerSearch::new(gate.spec, pool, input, Some(&lineage), Rounds::Same, &admits);
        let mut held = search.skipping_slots(awaited).partners()?;
        held.push(key);
        Some(held)
    }
}
