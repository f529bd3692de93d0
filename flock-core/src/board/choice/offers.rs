//! Gives an offer to the groups that it fits, or holds it for one that has yet to pair.

use crate::board::indexed_queue::{Fit, QueueEntry};
use crate::board::lineage::SideRole;
use crate::board::pairing::PoolScope;
use crate::board::waiting_inputs::{GroupKey, HeldKey, Location};
use crate::board::{ArtifactRef, Board, BoardTimer, Effect, GateId, GateMatch, Input, MatchOutcome, Plan, Seq};
use crate::spec::{Pairing, Window};

impl Plan {
    /// Whether the gate keeps the offer in `slot` for further groups. One that is tied to a required input of its
    /// group fits no other. `inputs` are those of the group.
    pub(in crate::board) fn keeps_offer<'a, T: ArtifactRef + 'a>(
        &self,
        gate: GateId,
        slot: usize,
        offer: &T,
        inputs: impl IntoIterator<Item = (usize, &'a T)>,
    ) -> bool {
        let planned = &self.gates[gate];
        let mut required = inputs.into_iter().filter(|(slot, _)| planned.spec.slots[*slot].take.paired_count() > 0);
        planned.shares_offers(slot)
            && !required.any(|(_, input)| offer.lineage().branches.are_tied_to(input.fingerprint()))
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Takes an artifact into a `maybe(..)` or a `first(..)`.
    #[inline(never)]
    pub(in crate::board) fn offer(&mut self, input: Input<T>) {
        let GateMatch { gate, slot, .. } = input.gate_match;
        let scope = self.scope_of(&input);
        // A shared offer comes again if its group loses another input.
        if self.choice_mut(gate, &scope).slots[slot].offers.get_mut(input.seq).is_some() {
            return self.share(&input, HeldKey::default());
        }
        let held = self.hold(input.clone(), Location::Offered(scope));
        self.index_offer(&input, held);
        let planned = &self.plan.gates[gate];
        if let Pairing::Join(window) = planned.spec.pairing {
            let wait = if let Window::Time(within) = window { Some(within) } else { planned.spec.deadline };
            let oldest = self.groups_for(&input).next();
            if let Some(group) = oldest {
                self.give(group, input, held);
            } else if let Some(wait) = wait {
                self.set_held_timer(held, self.now.after(wait), BoardTimer::WindowEnd(held));
            }
        } else if planned.shares_offers(slot) {
            self.share(&input, held);
            self.drop_if_late(held);
        } else {
            self.defer(held);
        }
    }

    /// Returns a shared offer that a run has had to its gate, for further groups.
    pub(in crate::board) fn restore_shared_offer(&mut self, input: &Input<T>) {
        self.index_offer(input, HeldKey::default());
        self.share(input, HeldKey::default());
    }

    fn share(&mut self, offer: &Input<T>, held: HeldKey) {
        for group in Vec::from_iter(self.groups_for(offer)) {
            self.give(group, offer.clone(), held);
        }
    }

    fn index_offer(&mut self, input: &Input<T>, held: HeldKey) {
        let Input { artifact, seq, gate_match: GateMatch { gate, slot, .. }, .. } = input;
        let scope = self.scope_of(input);
        let lineage = scope.indexed(&self.plan.lineage_in_slot(*gate, *slot, artifact));
        let tenant = input.gate_match.tenant().cloned();
        let entry = QueueEntry { seq: *seq, lineage, role: input.role(), tenant, value: (artifact.clone(), held) };
        self.choice_mut(*gate, &scope).slots[*slot].offers.insert(entry);
    }

    #[inline(never)]
    pub(in crate::board) fn withdraw_offer(&mut self, gate: GateId, slot: usize, seq: Seq, scope: &PoolScope) {
        let choice = self.choice_mut(gate, scope);
        choice.slots[slot].offers.remove(seq);
        choice.late.remove(&seq);
        self.forget_if_vacant(gate, scope);
    }

    /// Drops the shared offers that a partner's cancellation has reached. They are not held, so the partner has no list
    /// of them, and a later group would take one once the board has forgotten that partner.
    #[inline(never)]
    pub(in crate::board) fn drop_cancelled_offers(&mut self) {
        if !self.plan.shares_offers_of_several_cascades() {
            return;
        }
        let mut cancelled = Vec::new();
        for (scope, gates) in &self.choices {
            for (&gate, choice) in gates {
                for (slot, state) in choice.slots.iter().enumerate() {
                    for QueueEntry { seq, value: (offer, _), .. } in state.offers.fitting(&Fit::default(), 0) {
                        if offer.lineage().may_span_cascades() && self.is_cancelled(offer.lineage()) {
                            cancelled.push((*seq, gate, slot, scope.clone(), offer.clone()));
                        }
                    }
                }
            }
        }
        // The order of a hash map would not replay.
        cancelled.sort_unstable_by_key(|(seq, gate, ..)| (*seq, *gate));
        for (seq, gate, slot, scope, offer) in cancelled {
            self.withdraw_offer(gate, slot, seq, &scope);
            self.effects.push_back(Effect::Dropped(gate, offer));
        }
    }

    /// Adds an offer to a group. It no longer waits, but a shared one stays for further groups.
    pub(super) fn give(&mut self, group: GroupKey, offer: Input<T>, held: HeldKey) {
        if self.choosing(group).is_none() {
            return;
        }
        let inputs = self.inputs_of(group).map(|input| (input.gate_match.slot, &input.artifact));
        let is_kept = self.plan.keeps_offer(offer.gate_match.gate, offer.gate_match.slot, &offer.artifact, inputs);
        if self.release(held).is_some() && is_kept {
            self.index_offer(&offer, HeldKey::default());
        }
        self.add_to_group(group, offer);
    }

    /// Gives a group the oldest offer that is there for one of its slots.
    pub(super) fn look_for_offer(&mut self, group: GroupKey, slot: usize) {
        let Some((offer, held)) = self.offers_for(group, slot).next() else { return };
        let planned = &self.plan.gates[offer.gate_match.gate];
        if planned.pairs_by_lineage && !planned.shares_offers(slot) {
            self.defer(held)
        } else {
            self.give(group, offer, held)
        }
    }

    /// The groups that could take an offer, oldest first.
    pub(super) fn groups_for(&self, offer: &Input<T>) -> impl Iterator<Item = GroupKey> {
        let GateMatch { gate, slot, .. } = offer.gate_match;
        let scope = self.scope_of(offer);
        let lineage = self.plan.lineage_in_slot(gate, slot, &offer.artifact);
        let mut after = 0;
        std::iter::from_fn(move || {
            let fit = scope.fit(&lineage, offer.role(), offer.gate_match.tenant().map(|tenant| &**tenant));
            let groups = &self.choice(gate, &scope)?.slots[slot].groups;
            let found = groups.fitting(&fit, after).find(|group| self.admits(group.value, offer))?;
            after = found.seq;
            Some(found.value)
        })
    }

    /// The offers that a group could take, oldest first. There are none if the group has left.
    pub(super) fn offers_for(&self, group: GroupKey, slot: usize) -> impl Iterator<Item = (Input<T>, HeldKey)> {
        let mut after = 0;
        std::iter::from_fn(move || {
            let state = self.choosing(group)?;
            let gate = self.groups[group].gate;
            let fit = state.scope.fit(&state.lineage, SideRole::Descendant, self.groups[group].tenant.as_deref());
            let entries = self.choice(gate, &state.scope)?.slots[slot].offers.fitting(&fit, after);
            let mut offers = entries.map(|entry| (self.offer_in(entry, gate, slot), entry.value.1));
            let found = offers.find(|(offer, _)| self.admits(group, offer))?;
            after = found.0.seq;
            Some(found)
        })
    }

    fn offer_in(&self, entry: &QueueEntry<(T, HeldKey)>, gate: GateId, slot: usize) -> Input<T> {
        let QueueEntry { seq, tenant, value: (artifact, held), .. } = entry;
        self.held.get(*held).map(|held| held.input.clone()).unwrap_or_else(|| {
            let gate_match = GateMatch::new(gate, slot, tenant.clone(), MatchOutcome::Accepted);
            Input { artifact: artifact.clone(), seq: *seq, is_uncorrelated: false, gate_match }
        })
    }

    /// Checks what the indices do not: replies, and each of the group's inputs as it is now. Those of a count are a
    /// set, of which one must fit.
    fn admits(&self, group: GroupKey, offer: &Input<T>) -> bool {
        let GateMatch { gate, slot, .. } = offer.gate_match;
        let lineage = self.plan.lineage_in_slot(gate, slot, &offer.artifact);
        let fits = |other: &Input<T>| {
            let theirs = self.plan.lineage_in_slot(gate, other.gate_match.slot, &other.artifact);
            !self.plan.gates[gate].pairs_by_lineage || offer.side(&lineage).may_pair(other.side(&theirs))
        };
        let fits_slot = |slot: usize| self.inputs_of(group).filter(|it| it.gate_match.slot == slot).any(fits);
        let tenants = self.groups[group].tenant.as_ref().zip(offer.gate_match.tenant());
        tenants.is_none_or(|(own, offered)| own == offered)
            && !self.is_cancelled(offer.artifact.lineage())
            && self.inputs_of(group).all(|input| {
                fits_slot(input.gate_match.slot)
                    && self.plan.reply_allows(offer, input)
                    && self.plan.reply_allows(input, offer)
            })
    }
}
