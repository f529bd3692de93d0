//! Pairs a publish with what agents have made, and never by a guess.
//!
//! A group is a *guess* if it has a publish and an agent's output of which neither descends from the other. It stays
//! undecided for as long as work upstream could bring a second candidate. With one candidate the gate fires. With
//! several, the publish leaves the gate.

use super::lineage::{Company, Role, Side};
use super::queue::Fit;
use super::search::Rounds;
use super::waiting_inputs::HeldKey;
use super::{AgentId, Arrival, ArtifactRef, Board, Effect, GateId, GateMatch, Input, MatchOutcome, Plan, Start};
use crate::ExpiryReason;
use crate::data::lineage::Lineage;

/// How many candidates a message names.
const MAX_NAMED: usize = 10;

/// A publish could pair with any of these.
pub(crate) struct Ambiguity<T> {
    pub(crate) agent: AgentId,
    pub(crate) candidates: Vec<T>,
}

pub(super) fn is_publish(artifact: &impl ArtifactRef) -> bool {
    artifact.lineage().branches.are_of_publish(artifact.fingerprint())
}

pub(super) fn is_answer(artifact: &impl ArtifactRef) -> bool {
    is_publish(artifact) && !artifact.lineage().branches.are_of_format_1()
}

pub(super) fn descends(artifact: &impl ArtifactRef, from: &impl ArtifactRef) -> bool {
    artifact.lineage().branches.name(from.fingerprint())
}

/// Whether `answer` is a publish that nothing ties to this output of an agent.
fn is_guess<T: ArtifactRef>(answer: &T, other: &T) -> bool {
    is_answer(answer) && !is_publish(other) && !descends(answer, other) && !descends(other, answer)
}

impl Plan {
    /// Notes at which gates a publish can bring no relative of its own. Call it once the gate matches are final.
    #[inline]
    pub(crate) fn note_lone_matches(&self, artifact: &impl ArtifactRef, matches: &mut [GateMatch]) {
        if !matches.iter().any(|gate_match| self.gates[gate_match.gate].pairs_by_lineage) || !is_publish(artifact) {
            return;
        }
        for at in 0..matches.len() {
            let GateMatch { gate, slot, .. } = matches[at];
            let leads_here = |other: &GateMatch| {
                other.gate != gate && self.gates[gate].gets_partners_from(self.gates[other.gate].agent, slot)
            };
            matches[at].company = match &self.gates[gate] {
                planned if !planned.pairs_by_lineage || matches.iter().any(leads_here) => Company::Relatives,
                planned if planned.slots[slot].is_the_only_way => Company::Queue,
                _ => Company::Alone,
            };
        }
    }

    /// Whether the inputs of a run depend on when it started, so that a restart might choose others.
    pub(crate) fn must_claim<T: ArtifactRef>(&self, start: &Start<T>) -> bool {
        let gate = &self.gates[start.gate];
        let has_guess = || start.inputs.iter().any(|one| start.inputs.iter().any(|other| is_guess(one, other)));
        gate.gathers || gate.spec.batch.is_some() || (gate.pairs_by_lineage && has_guess())
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Whether a gate would have to drop this publish, as things stand.
    pub(crate) fn ambiguity_of(&self, arrival: &Arrival<T>) -> Option<Ambiguity<T>> {
        if arrival.embargo.is_some_and(|end| end > self.now) {
            return None;
        }
        let mut accepted =
            arrival.matches.iter().filter(|gate_match| matches!(gate_match.outcome(), MatchOutcome::Accepted));
        accepted.find_map(|gate_match| {
            let gate = &self.plan.gates[gate_match.gate];
            if !gate.pairs_by_lineage || gate.spec.slots[gate_match.slot].take.paired() == 0 {
                return None;
            }
            let input =
                Input { artifact: arrival.artifact.clone(), seq: 0, plain: false, gate_match: gate_match.clone() };
            let partners = self.partners(&input, &input.cascade_scope(), Rounds::Same);
            if partners.is_some_and(|partners| !self.has_guess(&input, &partners)) {
                return None;
            }
            Some(Ambiguity { agent: gate.agent, candidates: self.rival_candidates(&input)? })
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
        let members = held.chain([(None, input)]);
        let has_guess = |answer: &Input<T>| {
            let mut others = members.clone().filter(|(_, other)| other.gate_match.slot != answer.gate_match.slot);
            is_answer(&answer.artifact) && others.any(|(_, other)| is_guess(&answer.artifact, &other.artifact))
        };
        members.clone().filter(|(_, member)| has_guess(member)).map(|(key, _)| key).collect()
    }

    pub(super) fn drop_if_ambiguous(&mut self, key: HeldKey) -> bool {
        let Some(candidates) = self.rival_candidates(&self.held[key].input) else { return false };
        if let Some(Input { artifact, gate_match, .. }) = self.release(key) {
            let (gate, reason) = (gate_match.gate, ExpiryReason::Ambiguous);
            self.effects.push_back(Effect::Expired { gate, artifact, reason, candidates });
        }
        true
    }

    /// The agents' outputs that a publish fits, if they are more than one slot takes and it names none of them.
    fn rival_candidates(&self, answer: &Input<T>) -> Option<Vec<T>> {
        let pool = self
            .pools
            .get(&(answer.gate_match.gate, answer.cascade_scope()))
            .filter(|_| is_answer(&answer.artifact))?;
        let spec = self.plan.gates[answer.gate_match.gate].spec;
        let lineage = self.plan.entering(answer.gate_match.gate, answer.gate_match.slot, &answer.artifact);
        let fit = Fit::beside(answer.side(&lineage), answer.gate_match.tenant().map(|tenant| &**tenant));
        (0..pool.len()).filter(|&slot| slot != answer.gate_match.slot).find_map(|slot| {
            let inputs = || pool[slot].fitting(&fit, 0).map(|entry| &self.held[entry.value].input);
            let fitting = || inputs().filter(|other| self.plan.may_mean(answer, other)).map(|other| &other.artifact);
            if answer.artifact.lineage().branches.are_of_reply()
                && fitting().any(|other| descends(&answer.artifact, other))
            {
                return None;
            }
            let wanted = spec.slots[slot].take.paired();
            let candidates = fitting().filter(|other| is_guess(&answer.artifact, other));
            let candidates: Vec<_> = candidates.take(MAX_NAMED.max(wanted + 1)).cloned().collect();
            (candidates.len() > wanted).then(|| candidates.into_iter().take(MAX_NAMED).collect())
        })
    }

    pub(super) fn may_get_another_candidate(&self, answer: &Input<T>) -> bool {
        let (lineage, planned) = (answer.artifact.lineage(), &self.plan.gates[answer.gate_match.gate]);
        let is_meant = |gate: GateId, work: &Lineage| {
            let is_led_to = |slot: &usize| planned.slots[*slot].upstream.contains(self.plan.gates[gate].agent);
            let mut slots = (0..planned.slots.len()).filter(|&slot| slot != answer.gate_match.slot).filter(is_led_to);
            slots.any(|slot| self.plan.comes_of_subject(answer, slot, &work.branches))
        };
        let could_bring_one = |gate: GateId, work: &Lineage| {
            !work.branches.name(answer.artifact.fingerprint())
                && is_meant(gate, work)
                && Side::new(&work.branches, Role::Run).may_pair(answer.side(lineage))
        };
        self.work_towards_partners(answer, could_bring_one).is_some()
    }
}
