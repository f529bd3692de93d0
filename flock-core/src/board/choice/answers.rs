//! Finds the one group for an offer from outside, by the rules of `ambiguity`: it never guesses among several.

use crate::ExpiryReason;
use crate::board::ambiguity::{MAX_NAMED_CANDIDATES, descends_from, is_guess};
use crate::board::deferred_pairing::DeferredUntil;
use crate::board::waiting_inputs::{GroupKey, HeldKey};
use crate::board::{ArtifactRef, Board, Effect, Input};

/// Which group an offer from outside is meant for.
enum Addressee<T> {
    Nobody,
    Certain(GroupKey),
    /// The only candidate so far, to which nothing ties the offer.
    Guess(GroupKey),
    /// An input of each of several such candidates.
    Ambiguous(Vec<T>),
}

impl<T: ArtifactRef> Board<T> {
    fn addressee(&self, offer: &Input<T>) -> Addressee<T> {
        let slots = self.plan.gates[offer.gate_match.gate].spec.slots;
        let mut guesses = Vec::new();
        for group in self.groups_for(offer) {
            let required = || {
                let inputs = self.inputs_of(group).filter(|input| !slots[input.gate_match.slot].take.is_choice());
                inputs.map(|input| &input.artifact)
            };
            let is_reply_to_it = required().any(|input| descends_from(&offer.artifact, input));
            match required().find(|input| !is_reply_to_it && is_guess(&offer.artifact, input)) {
                Some(input) => guesses.push((group, input.clone())),
                None if is_reply_to_it || guesses.is_empty() => return Addressee::Certain(group),
                None => {}
            }
            if guesses.len() == MAX_NAMED_CANDIDATES {
                break;
            }
        }
        match guesses[..] {
            [] => Addressee::Nobody,
            [(group, _)] => Addressee::Guess(group),
            _ => Addressee::Ambiguous(guesses.into_iter().map(|(_, input)| input).collect()),
        }
    }

    /// The inputs among which an offer that arrived now would not choose.
    pub(in crate::board) fn ambiguous_groups(&self, offer: &Input<T>) -> Option<Vec<T>> {
        if let Addressee::Ambiguous(candidates) = self.addressee(offer) { Some(candidates) } else { None }
    }

    /// Tries a deferred offer. Returns what it must wait for, or `None` if it is no longer deferred.
    pub(in crate::board) fn resolve_answer(&mut self, held: HeldKey) -> Option<DeferredUntil> {
        let offer = &self.held[held].input;
        let addressee = self.addressee(offer);
        if matches!(addressee, Addressee::Guess(_)) && self.may_get_another_candidate(offer) {
            return Some(DeferredUntil::CascadeChanges);
        }
        self.deliver_answer(held, addressee);
        None
    }

    /// At a group's deadline, the offers that fit it wait no longer for a second candidate.
    pub(super) fn settle_answers(&mut self, group: GroupKey, slot: usize) {
        for (offer, held) in Vec::from_iter(self.offers_for(group, slot)) {
            let is_vacant = self.choosing(group).is_some() && self.vacant_slots(group).any(|vacant| vacant == slot);
            if is_vacant && self.held.contains_key(held) {
                self.deliver_answer(held, self.addressee(&offer));
                self.wake_deferred(offer.artifact.lineage(), None);
            }
        }
    }

    fn deliver_answer(&mut self, held: HeldKey, addressee: Addressee<T>) {
        let offer = self.held[held].input.clone();
        let (gate, slot) = (offer.gate_match.gate, offer.gate_match.slot);
        match addressee {
            Addressee::Nobody => return self.drop_if_late(held),
            Addressee::Certain(group) | Addressee::Guess(group) => self.give(group, offer.clone(), held),
            Addressee::Ambiguous(candidates) => {
                self.release(held);
                let (artifact, reason) = (offer.artifact.clone(), ExpiryReason::Ambiguous);
                self.effects.push_back(Effect::Expired { gate, artifact, reason, candidates });
            }
        }
        // A group that was counting on this offer turns to the next.
        let passed_over = self.groups_for(&offer).next();
        if let Some(group) = passed_over {
            self.look_for_offer(group, slot);
        }
    }
}
