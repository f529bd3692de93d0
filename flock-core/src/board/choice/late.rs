//! Lets go of the offers that no group will take, so that they do not keep their cascade waiting.
//!
//! An offer that was made for a group that has fired goes at once. Another may still serve a group that has yet to
//! pair. If it has come after the gate's required inputs, it goes once nothing in the cascade leads to such a group.

use smallvec::SmallVec;

use super::Choice;
use crate::board::indexed_queue::QueueEntry;
use crate::board::lineage::SideRole;
use crate::board::pairing::PoolScope;
use crate::board::waiting_inputs::{HeldInput, HeldKey, Location};
use crate::board::{ArtifactRef, Board, GateId, GateMatch, Input, Inputs, tenant_of};
use crate::data::lineage::Branches;
use crate::spec::{Take, Tenancy};
use crate::{CorrelationId, ExpiryReason};

/// What is remembered of a group that has fired, as fingerprints.
#[derive(Clone)]
pub(in crate::board) struct Firing {
    pub(in crate::board) required: SmallVec<[u64; 2]>,
    /// What the winner of a `first(..)` has in common with the group. Any group that could use other work which
    /// descends from all of these can have the winner instead. Empty if the winner is not shared.
    pub(in crate::board) roots: SmallVec<[u64; 2]>,
}

impl Firing {
    /// Whether work that fits the group is of no use to any other.
    pub(super) fn has_outrun(&self, work: &Branches) -> bool {
        self.required.iter().any(|&input| work.are_tied_to(input))
            || (!self.roots.is_empty() && self.roots.iter().all(|&root| work.contains_artifact(root)))
    }
}

fn roots(winner: &Branches, group: &Branches) -> SmallVec<[u64; 2]> {
    let ancestors = || winner.0.iter().flat_map(|branch| branch.items()).copied();
    let common: SmallVec<_> = ancestors().filter(|&ancestor| group.contains_artifact(ancestor)).collect();
    if common.is_empty() { ancestors().take(1).collect() } else { common }
}

impl<T: ArtifactRef> Board<T> {
    /// Remembers a group that has made its choice, and deals with the offers and the work that it has passed over.
    pub(in crate::board) fn record_choice(&mut self, inputs: &[Input<T>]) {
        let gate = inputs[0].gate_match.gate;
        let planned = &self.plan.gates[gate];
        let take = |input: &Input<T>| planned.spec.slots[input.gate_match.slot].take;
        let required: Inputs<T> = inputs.iter().filter(|input| take(input).paired_count() > 0).cloned().collect();
        if !planned.pairs_by_lineage || required.is_empty() {
            return;
        }
        let lineage = self.merged_lineage(&required, &[]);
        let winner = inputs.iter().find(|input| take(input) == Take::First);
        // Work has no tenant until it has made something, so it might be for a group that the winner does not fit.
        let serves_all = |winner: &&Input<T>| {
            planned.shares_offers(winner.gate_match.slot)
                && !matches!(self.plan.agents[planned.agent].tenancy, Tenancy::Each)
        };
        let firing = Firing {
            required: required.iter().map(|input| input.artifact.fingerprint()).collect(),
            roots: winner
                .filter(serves_all)
                .map_or_else(SmallVec::new, |winner| roots(&winner.artifact.lineage().branches, &lineage.branches)),
        };
        if winner.is_some() {
            self.to_stop.push((gate, lineage.clone(), firing.clone()));
        }

        let scope = inputs[0].cascade_scope();
        let (seq, role, tenant) = (self.next_seq(), SideRole::Descendant, tenant_of(&required));
        let fit = scope.fit(&lineage, role, tenant.as_deref());
        let choice = self.choice_mut(gate, &scope);
        let offers = choice.slots.iter().flat_map(|slot| slot.offers.fitting(&fit, 0));
        let is_outrun = |offer: &T| firing.has_outrun(&offer.lineage().branches);
        let passed_over: Vec<_> = offers.map(|offer| (offer.value.1, is_outrun(&offer.value.0))).collect();
        let entry = QueueEntry { seq, lineage: Some(lineage.clone()), role, tenant: tenant.clone(), value: firing };
        choice.firings.insert(entry);
        for (held, is_outrun) in passed_over {
            self.pass_over(held, is_outrun);
        }
    }

    /// Decides about an offer that has found no group.
    pub(super) fn drop_if_late(&mut self, held: HeldKey) {
        let Some(HeldInput { input: offer, location: Location::Offered(scope), .. }) = self.held.get(held) else {
            return;
        };
        let GateMatch { gate, slot, follows_required, .. } = offer.gate_match;
        let planned = &self.plan.gates[gate];
        let lineage = self.plan.lineage_in_slot(gate, slot, &offer.artifact);
        let fit = scope.fit(&lineage, offer.role(), offer.gate_match.tenant().map(|tenant| &**tenant));
        let firings = || self.choice(gate, scope).into_iter().flat_map(|choice| choice.firings.fitting(&fit, 0));
        let is_made_from = |slot: usize| lineage.branches.of_kind(planned.spec.slots[slot].info.name_hash).count() > 0;
        let is_outrun = firings().any(|firing| firing.value.has_outrun(&lineage.branches));
        let may_be_late = follows_required || firings().next().is_some() || planned.required_slots().any(is_made_from);
        drop(fit);
        if may_be_late {
            self.pass_over(held, is_outrun);
        }
    }

    /// Drops an offer that is of no use to any group, and otherwise notes that it may be late.
    fn pass_over(&mut self, held: HeldKey, is_outrun: bool) {
        let Some(HeldInput { input: offer, location: Location::Offered(scope), .. }) = self.held.get(held) else {
            return;
        };
        // An offer from outside may be deferred, and have a group that it has yet to be given to.
        if self.groups_for(offer).next().is_some() {
            return;
        }
        let (gate, seq, scope) = (offer.gate_match.gate, offer.seq, scope.clone());
        if is_outrun {
            self.drop_late_offer(held);
        } else {
            self.choice_mut(gate, &scope).late.insert(seq, held);
        }
    }

    /// It is reported, unless it is an agent's output that has lost a race, which is what `first(..)` is for.
    fn drop_late_offer(&mut self, held: HeldKey) {
        let Some(GateMatch { gate, slot, .. }) = self.held.get(held).map(|held| &held.input.gate_match) else { return };
        let planned = &self.plan.gates[*gate];
        if planned.spec.slots[*slot].take != Take::First || !planned.shares_offers(*slot) {
            self.expire(held, ExpiryReason::Late);
        } else if let Some(input) = self.release(held) {
            self.drop_input(&input);
        }
    }

    /// Drops the late offers of a cascade that has no run, at each gate to which no held input leads.
    #[inline(never)]
    pub(in crate::board) fn drop_late_offers(&mut self, id: &CorrelationId) {
        let Some(gates) = self.choices.get(&PoolScope::Cascade(id.clone())) else { return };
        let is_due =
            |(gate, choice): &(&GateId, &Choice<T>)| !choice.late.is_empty() && !self.may_get_group(**gate, id);
        let due: Vec<_> = gates.iter().filter(is_due).flat_map(|(_, choice)| choice.late.values().copied()).collect();
        for held in due {
            self.drop_late_offer(held);
        }
    }

    fn may_get_group(&self, gate: GateId, id: &CorrelationId) -> bool {
        let planned = &self.plan.gates[gate];
        let leads_here = |held: &HeldInput<T>| match held.location {
            Location::Offered(_) | Location::Collectable => false,
            Location::Pool(_) | Location::Embargo { .. } if held.input.gate_match.gate == gate => true,
            _ => planned.gets_groups_from(self.plan.gates[held.input.gate_match.gate].agent),
        };
        // What leads to a group has mostly come after the late offers.
        let keys = self.cascades.get(id).into_iter().flat_map(|cascade| cascade.held.iter().rev());
        keys.filter_map(|key| self.held.get(*key)).any(leads_here)
    }
}
