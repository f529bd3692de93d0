//! Keeps a gate from pairing a publish with an arbitrary one of several agents' outputs.
//!
//! A publish is a *guess* in a group that has an agent's output of which it is neither an ancestor nor a descendant.
//! Such a group is deferred for as long as upstream work could bring a second candidate. With one candidate the gate
//! fires. With several, the publish is ambiguous and leaves the gate.

use super::indexed_queue::Fit;
use super::lineage::{PublishRoutes, Side, SideRole};
use super::partner_search::Rounds;
use super::waiting_inputs::HeldKey;
use super::{AgentId, Arrival, ArtifactRef, Board, Effect, GateId, GateMatch, Input, MatchOutcome, Plan, Start};
use crate::ExpiryReason;
use crate::data::lineage::Lineage;

/// How many candidates an error or a report names.
pub(super) const MAX_NAMED_CANDIDATES: usize = 10;

/// The artifacts, at a gate of `agent`, among which a publish does not choose.
pub(crate) struct Ambiguity<T> {
    pub(crate) agent: AgentId,
    pub(crate) candidates: Vec<T>,
}

pub(super) fn is_publish(artifact: &impl ArtifactRef) -> bool {
    artifact.lineage().branches.belong_to_publish(artifact.fingerprint())
}

/// Whether the artifact is a publish that is checked for ambiguity. Publishes of format 1 are not.
pub(super) fn is_checked_publish(artifact: &impl ArtifactRef) -> bool {
    is_publish(artifact) && !artifact.lineage().branches.is_format_1()
}

pub(super) fn descends_from(artifact: &impl ArtifactRef, ancestor: &impl ArtifactRef) -> bool {
    artifact.lineage().branches.contains_artifact(ancestor.fingerprint())
}

/// Whether `publish` is a publish, `other` is an agent's output, and neither descends from the other.
pub(super) fn is_guess<T: ArtifactRef>(publish: &T, other: &T) -> bool {
    is_checked_publish(publish)
        && !is_publish(other)
        && !descends_from(publish, other)
        && !descends_from(other, publish)
}

impl Plan {
    /// Records in each match of a publish whether the publish can also reach that gate by way of other agents.
    /// Call it once the gate matches are final.
    #[inline]
    pub(crate) fn set_publish_routes(&self, artifact: &impl ArtifactRef, matches: &mut [GateMatch]) {
        if !matches.iter().any(|gate_match| self.gates[gate_match.gate].pairs_by_lineage) || !is_publish(artifact) {
            return;
        }
        for index in 0..matches.len() {
            let GateMatch { gate, slot, .. } = matches[index];
            let planned = &self.gates[gate];
            let leads_here = |other: &GateMatch| {
                other.gate != gate && planned.gets_partners_from(self.gates[other.gate].agent, slot)
            };
            matches[index].publish_routes = if !planned.pairs_by_lineage || matches.iter().any(leads_here) {
                PublishRoutes::WithDescendants
            } else if planned.slots[slot].is_only_route {
                PublishRoutes::OnlyRoute
            } else {
                PublishRoutes::Alone
            };
        }
    }

    /// Whether a store must record the inputs of this run. They depend on timing, so a restart might choose others.
    pub(crate) fn must_claim<T: ArtifactRef>(&self, start: &Start<T>) -> bool {
        let gate = &self.gates[start.gate];
        let has_guess = || start.inputs.iter().any(|one| start.inputs.iter().any(|other| is_guess(one, other)));
        gate.holds_groups || (gate.pairs_by_lineage && has_guess())
    }
}

impl<T: ArtifactRef> Board<T> {
    /// The ambiguity for which a gate would drop this publish if it arrived now.
    pub(crate) fn ambiguity_of(&self, arrival: &Arrival<T>) -> Option<Ambiguity<T>> {
        if arrival.embargo.is_some_and(|end| end > self.now) {
            return None;
        }
        let mut accepted =
            arrival.matches.iter().filter(|gate_match| matches!(gate_match.outcome(), MatchOutcome::Accepted));
        accepted.find_map(|gate_match| {
            let gate = &self.plan.gates[gate_match.gate];
            let takes_one =
                !self.plan.collects(gate_match.gate, gate_match.slot) && !gate.shares_offers(gate_match.slot);
            if !gate.pairs_by_lineage || !takes_one {
                return None;
            }
            let input = Input {
                artifact: arrival.artifact.clone(),
                seq: 0,
                is_uncorrelated: false,
                gate_match: gate_match.clone(),
            };
            if gate.spec.slots[gate_match.slot].take.is_choice() {
                return Some(Ambiguity { agent: gate.agent, candidates: self.ambiguous_groups(&input)? });
            }
            let partners = self.partners(&input, &input.cascade_scope(), Rounds::Same);
            if partners.is_some_and(|partners| !self.has_guess(&input, &partners)) {
                return None;
            }
            Some(Ambiguity { agent: gate.agent, candidates: self.ambiguous_candidates(&input)? })
        })
    }

    pub(super) fn has_guess(&self, input: &Input<T>, partners: &[HeldKey]) -> bool {
        let has_publish =
            is_publish(&input.artifact) || partners.iter().any(|&key| is_publish(&self.held[key].input.artifact));
        has_publish && !self.guesses(input, partners).is_empty()
    }

    /// The publishes that are a guess in the group of `input` and `partners`. `None` stands for `input`.
    pub(super) fn guesses(&self, input: &Input<T>, partners: &[HeldKey]) -> Vec<Option<HeldKey>> {
        let held = partners.iter().map(|&key| (Some(key), &self.held[key].input));
        let group = held.chain([(None, input)]);
        let is_guess_in_group = |publish: &Input<T>| {
            let mut others = group.clone().filter(|(_, other)| other.gate_match.slot != publish.gate_match.slot);
            is_checked_publish(&publish.artifact)
                && others.any(|(_, other)| is_guess(&publish.artifact, &other.artifact))
        };
        group.clone().filter(|(_, input)| is_guess_in_group(input)).map(|(key, _)| key).collect()
    }

    /// Expires a held publish that has several candidates. Returns whether it did.
    pub(super) fn drop_if_ambiguous(&mut self, key: HeldKey) -> bool {
        let Some(candidates) = self.ambiguous_candidates(&self.held[key].input) else { return false };
        if let Some(Input { artifact, gate_match, .. }) = self.release(key) {
            let reason = ExpiryReason::Ambiguous;
            self.effects.push_back(Effect::Expired { gate: gate_match.gate, artifact, reason, candidates });
        }
        true
    }

    /// The agents' outputs that a publish could pair with, if there are more than their slot takes and the publish
    /// replies to none of them.
    fn ambiguous_candidates(&self, publish: &Input<T>) -> Option<Vec<T>> {
        let GateMatch { gate, slot: own_slot, .. } = publish.gate_match;
        let pool = self.pools.get(&(gate, publish.cascade_scope()))?;
        if !is_checked_publish(&publish.artifact) {
            return None;
        }
        let spec = self.plan.gates[gate].spec;
        let lineage = self.plan.lineage_in_slot(gate, own_slot, &publish.artifact);
        let fit = Fit::beside(publish.side(&lineage), publish.gate_match.tenant().map(|tenant| &**tenant));
        (0..pool.len()).filter(|&slot| slot != own_slot).find_map(|slot| {
            let inputs = || pool[slot].fitting(&fit, 0).map(|entry| &self.held[entry.value].input);
            let allowed =
                || inputs().filter(|other| self.plan.reply_allows(publish, other)).map(|other| &other.artifact);
            let is_reply = publish.artifact.lineage().branches.belong_to_reply();
            if is_reply && allowed().any(|other| descends_from(&publish.artifact, other)) {
                return None;
            }
            let wanted = spec.slots[slot].take.paired_count();
            let candidates = allowed().filter(|other| is_guess(&publish.artifact, other));
            let candidates: Vec<_> = candidates.take(MAX_NAMED_CANDIDATES.max(wanted + 1)).cloned().collect();
            (candidates.len() > wanted).then(|| candidates.into_iter().take(MAX_NAMED_CANDIDATES).collect())
        })
    }

    /// Whether upstream work could still bring another artifact that this publish could pair with.
    pub(super) fn may_get_another_candidate(&self, publish: &Input<T>) -> bool {
        let lineage = publish.artifact.lineage();
        let planned = &self.plan.gates[publish.gate_match.gate];
        let reply_allows_work = |gate: GateId, work: &Lineage| {
            let is_downstream = |slot: &usize| planned.slots[*slot].upstream.contains(self.plan.gates[gate].agent);
            let mut slots =
                (0..planned.slots.len()).filter(|&slot| slot != publish.gate_match.slot).filter(is_downstream);
            slots.any(|slot| self.plan.descends_from_reply_target(publish, slot, &work.branches))
        };
        let could_bring_one = |gate: GateId, work: &Lineage| {
            !work.branches.contains_artifact(publish.artifact.fingerprint())
                && reply_allows_work(gate, work)
                && Side::new(&work.branches, SideRole::Run).may_pair(publish.side(lineage))
        };
        self.work_towards_partners(publish, could_bring_one).is_some()
    }
}
