//! Pairs a publish with what agents have made, and never by a guess.
//!
//! A group is a *guess* if it has a publish and an agent's output of which neither descends from the other. It stays
//! undecided for as long as work upstream could bring a second candidate. With one candidate the gate fires. With
//! several, the publish leaves the gate.

use super::holding::HeldKey;
use super::line::Fit;
use super::lineage::{Company, Role, Side};
use super::search::Rounds;
use super::{AgentId, Arrival, Board, Effect, Finding, GateId, Input, Plan, Start, Token, Verdict};
use crate::ExpiryReason;
use crate::data::lineage::Trail;

/// How many candidates a message names.
const MAX_NAMED: usize = 10;

/// A publish could pair with any of these.
pub(crate) struct Ambiguity<T> {
    pub(crate) agent: AgentId,
    pub(crate) candidates: Vec<T>,
}

pub(super) fn is_publish(token: &impl Token) -> bool {
    token.trail().marks.are_of_publish(token.fingerprint())
}

pub(super) fn is_answer(token: &impl Token) -> bool {
    is_publish(token) && !token.trail().marks.are_of_format_1()
}

pub(super) fn descends(token: &impl Token, from: &impl Token) -> bool {
    token.trail().marks.name(from.fingerprint())
}

/// Whether `answer` is a publish that nothing ties to this output of an agent.
fn is_guess<T: Token>(answer: &T, other: &T) -> bool {
    is_answer(answer) && !is_publish(other) && !descends(answer, other) && !descends(other, answer)
}

impl Plan {
    /// Notes at which gates a publish can bring no relative of its own. Call it once the verdicts are final.
    #[inline]
    pub(crate) fn note_lone_verdicts(&self, token: &impl Token, verdicts: &mut [Verdict]) {
        if !verdicts.iter().any(|verdict| self.gates[verdict.gate].pairs_by_lineage) || !is_publish(token) {
            return;
        }
        for at in 0..verdicts.len() {
            let Verdict { gate, slot, .. } = verdicts[at];
            let leads_here = |other: &Verdict| {
                other.gate != gate && self.gates[gate].gets_partners_from(self.gates[other.gate].agent, slot)
            };
            verdicts[at].company = match &self.gates[gate] {
                planned if !planned.pairs_by_lineage || verdicts.iter().any(leads_here) => Company::Relatives,
                planned if planned.slots[slot].is_the_only_way => Company::Queue,
                _ => Company::Alone,
            };
        }
    }

    /// Whether the inputs of a run depend on when it started, so that a restart might choose others.
    pub(crate) fn must_claim<T: Token>(&self, start: &Start<T>) -> bool {
        let gate = &self.gates[start.gate];
        let has_guess = || start.inputs.iter().any(|one| start.inputs.iter().any(|other| is_guess(one, other)));
        gate.gathers || gate.spec.batch.is_some() || (gate.pairs_by_lineage && has_guess())
    }
}

impl<T: Token> Board<T> {
    /// Whether a gate would have to drop this publish, as things stand.
    pub(crate) fn ambiguity_of(&self, arrival: &Arrival<T>) -> Option<Ambiguity<T>> {
        if arrival.embargo.is_some_and(|end| end > self.now) {
            return None;
        }
        let mut accepted = arrival.verdicts.iter().filter(|verdict| matches!(verdict.finding(), Finding::Accepted));
        accepted.find_map(|verdict| {
            let gate = &self.plan.gates[verdict.gate];
            if !gate.pairs_by_lineage || gate.spec.slots[verdict.slot].take.paired() == 0 {
                return None;
            }
            let input = Input { token: arrival.token.clone(), seq: 0, plain: false, verdict: verdict.clone() };
            let partners = self.partners(&input, &input.cascade_scope(), Rounds::Same);
            if partners.is_some_and(|partners| !self.has_guess(&input, &partners)) {
                return None;
            }
            Some(Ambiguity { agent: gate.agent, candidates: self.rival_candidates(&input)? })
        })
    }

    pub(super) fn has_guess(&self, input: &Input<T>, partners: &[HeldKey]) -> bool {
        let has_publish =
            is_publish(&input.token) || partners.iter().any(|&key| is_publish(&self.held[key].input.token));
        has_publish && !self.guesses(input, partners).is_empty()
    }

    /// The publishes that are a guess in the group of `input` and `partners`. `None` stands for `input`.
    pub(super) fn guesses(&self, input: &Input<T>, partners: &[HeldKey]) -> Vec<Option<HeldKey>> {
        let held = partners.iter().map(|&key| (Some(key), &self.held[key].input));
        let members = held.chain([(None, input)]);
        let has_guess = |answer: &Input<T>| {
            let mut others = members.clone().filter(|(_, other)| other.verdict.slot != answer.verdict.slot);
            is_answer(&answer.token) && others.any(|(_, other)| is_guess(&answer.token, &other.token))
        };
        members.clone().filter(|(_, member)| has_guess(member)).map(|(key, _)| key).collect()
    }

    pub(super) fn drop_if_ambiguous(&mut self, key: HeldKey) -> bool {
        let Some(candidates) = self.rival_candidates(&self.held[key].input) else { return false };
        if let Some(Input { token, verdict, .. }) = self.release(key) {
            let (gate, reason) = (verdict.gate, ExpiryReason::Ambiguous);
            self.effects.push_back(Effect::Expired { gate, token, reason, candidates });
        }
        true
    }

    /// The agents' outputs that a publish fits, if they are more than one slot takes and it names none of them.
    fn rival_candidates(&self, answer: &Input<T>) -> Option<Vec<T>> {
        let pool =
            self.pools.get(&(answer.verdict.gate, answer.cascade_scope())).filter(|_| is_answer(&answer.token))?;
        let spec = self.plan.gates[answer.verdict.gate].spec;
        let trail = self.plan.entering(answer.verdict.gate, answer.verdict.slot, &answer.token);
        let fit = Fit::beside(answer.side(&trail), answer.verdict.tenant().map(|tenant| &**tenant));
        (0..pool.len()).filter(|&slot| slot != answer.verdict.slot).find_map(|slot| {
            let inputs = || pool[slot].fitting(&fit, 0).map(|entry| &self.held[entry.value].input);
            let fitting = || inputs().filter(|other| self.plan.may_mean(answer, other)).map(|other| &other.token);
            if answer.token.trail().marks.are_of_reply() && fitting().any(|other| descends(&answer.token, other)) {
                return None;
            }
            let wanted = spec.slots[slot].take.paired();
            let candidates = fitting().filter(|other| is_guess(&answer.token, other));
            let candidates: Vec<_> = candidates.take(MAX_NAMED.max(wanted + 1)).cloned().collect();
            (candidates.len() > wanted).then(|| candidates.into_iter().take(MAX_NAMED).collect())
        })
    }

    pub(super) fn may_get_another_candidate(&self, answer: &Input<T>) -> bool {
        let (trail, planned) = (answer.token.trail(), &self.plan.gates[answer.verdict.gate]);
        let is_meant = |gate: GateId, work: &Trail| {
            let is_led_to = |slot: &usize| planned.slots[*slot].upstream.contains(self.plan.gates[gate].agent);
            let mut slots = (0..planned.slots.len()).filter(|&slot| slot != answer.verdict.slot).filter(is_led_to);
            slots.any(|slot| self.plan.comes_of_subject(answer, slot, &work.marks))
        };
        let could_bring_one = |gate: GateId, work: &Trail| {
            !work.marks.name(answer.token.fingerprint())
                && is_meant(gate, work)
                && Side::new(&work.marks, Role::Run).may_pair(answer.side(trail))
        };
        self.work_towards_partners(answer, could_bring_one).is_some()
    }
}
