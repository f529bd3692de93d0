//! Pairs a publish with what agents have made, and never by a guess.
//!
//! A group is a *guess* if it has a publish and an agent's output of which neither descends from the other. Its newest
//! member is held as *undecided* until the step ends, and then for as long as work upstream could bring a second candidate. With
//! one candidate the gate fires. With several, the publish leaves the gate.

use std::sync::Arc;

use super::gather::Source;
use super::holding::{GroupState, Held, HeldKey, Place};
use super::line::Fit;
use super::lineage::{Role, Side};
use super::pairing::{Pool, Scope};
use super::search::Search;
use super::{AgentId, Arrival, Board, Effect, Finding, Input, Plan, Start, Token, Trail, Verdict};
use crate::{CorrelationId, ExpiryReason};

/// How many candidates a message names.
const MAX_NAMED: usize = 10;

/// A publish could pair with any of these.
pub(crate) struct Ambiguity<T> {
    pub(crate) agent: AgentId,
    pub(crate) candidates: Vec<T>,
}

#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Undecided {
    /// It may have left meanwhile.
    key: HeldKey,
    /// Once it waits for a run, the `all` gates downstream wait for it.
    source: Option<(Source, Arc<Trail>)>,
}

fn is_publish(token: &impl Token) -> bool {
    token.trail().marks.are_of_publish(token.fingerprint())
}

fn is_answer(token: &impl Token) -> bool {
    is_publish(token) && !token.trail().marks.are_of_format_1()
}

fn descends(token: &impl Token, from: &impl Token) -> bool {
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
            verdicts[at].is_alone = self.gates[gate].pairs_by_lineage && !verdicts.iter().any(leads_here);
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
            let partners = self.partners_in_cascade(&input, &|_| true);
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
    fn guesses(&self, input: &Input<T>, partners: &[HeldKey]) -> Vec<Option<HeldKey>> {
        let held = partners.iter().map(|&key| (Some(key), &self.held[key].input));
        let members = held.chain([(None, input)]);
        let has_guess = |answer: &Input<T>| {
            let mut others = members.clone().filter(|(_, other)| other.verdict.slot != answer.verdict.slot);
            is_answer(&answer.token) && others.any(|(_, other)| is_guess(&answer.token, &other.token))
        };
        members.clone().filter(|(_, member)| has_guess(member)).map(|(key, _)| key).collect()
    }

    /// Has a held input looked at again when the step ends, if it was held back from a guess or may become one.
    pub(super) fn note_undecided(&mut self, key: HeldKey, was_guess: bool) {
        let Input { token, verdict, .. } = &self.held[key].input;
        let gate = &self.plan.gates[verdict.gate];
        if was_guess || (gate.pairs_by_lineage && !gate.open && is_answer(token)) {
            let cascade = &token.trail().cascade;
            self.undecided.entry(cascade.clone()).or_default().push(Undecided { key, source: None });
            self.to_decide.push(cascade.clone());
        }
    }

    /// Some work has ended, and so can bring no more candidates.
    pub(super) fn wake_undecided(&mut self, trail: &Trail) {
        if !self.undecided.is_empty() {
            self.to_decide.extend(trail.cascades().filter(|id| self.undecided.contains_key(id)).cloned());
        }
    }

    pub(super) fn decide_in(&mut self, cascade: CorrelationId) {
        let mut undecided = self.undecided.remove(&cascade).unwrap_or_default();
        // What a gate upstream starts may bring another candidate.
        let rank = |held: &Held<T>| self.plan.agents[self.plan.gates[held.input.verdict.gate].agent].rank;
        undecided.sort_by_key(|it| self.held.get(it.key).map(rank));
        let mut left = Vec::new();
        for Undecided { key, source } in undecided {
            if !self.decide(key) {
                let input = &self.held[key].input;
                let (upstream, trail) = (input.upstream(), input.token.trail().clone());
                let source = source.unwrap_or_else(|| (self.add_source(upstream, &trail), trail));
                left.push(Undecided { key, source: Some(source) });
            } else if let Some((source, trail)) = source {
                self.remove_source(source, &trail, false);
            }
        }
        if !left.is_empty() {
            self.undecided.insert(cascade, left);
        }
    }

    /// False if it must wait for runs upstream.
    fn decide(&mut self, key: HeldKey) -> bool {
        loop {
            let Some(held) = self.held.get(key).filter(|held| matches!(held.place, Place::Pool(_))) else {
                return true;
            };
            let input = &held.input;
            let Some(partners) = self.partners_in_cascade(input, &|other| self.is_meant(input, other)) else {
                self.drop_if_ambiguous(key);
                return true;
            };
            let answers: Vec<_> = self.guesses(input, &partners).into_iter().map(|it| it.unwrap_or(key)).collect();
            if answers.iter().any(|&answer| self.drop_if_ambiguous(answer)) {
                continue;
            }
            if answers.iter().any(|&answer| self.may_get_another_candidate(&self.held[answer].input)) {
                return false;
            }
            if let Some(input) = self.release(key) {
                let group = self.take_group(input, &partners);
                self.grouped(group);
            }
            return true;
        }
    }

    fn partners_in_cascade(&self, input: &Input<T>, admits: &dyn Fn(HeldKey) -> bool) -> Option<Vec<HeldKey>> {
        let pool = self.pool_of(input)?;
        let trail = self.plan.entering(input.verdict.gate, input.verdict.slot, &input.token);
        let search = Search::new(self.plan.gates[input.verdict.gate].spec, pool, input, Some(&trail));
        Some(search.admitting(admits).partners()?.to_vec())
    }

    /// False for an input that a reply passes over for another. Only marks of format 1 leave both to choose from.
    fn is_meant(&self, reply: &Input<T>, key: HeldKey) -> bool {
        let other = &self.held[key].input;
        let kind = self.plan.gates[other.verdict.gate].spec.slots[other.verdict.slot].info.name_hash;
        let marks = &reply.token.trail().marks;
        !is_guess(&reply.token, &other.token) || !other.token.trail().marks.are_of_format_1() || !marks.have_kind(kind)
    }

    fn drop_if_ambiguous(&mut self, key: HeldKey) -> bool {
        let Some(candidates) = self.rival_candidates(&self.held[key].input) else { return false };
        if let Some(Input { token, verdict, .. }) = self.release(key) {
            let (gate, reason) = (verdict.gate, ExpiryReason::Ambiguous);
            self.effects.push_back(Effect::Expired { gate, token, reason, candidates });
        }
        true
    }

    /// The agents' outputs that a publish fits, if they are more than one slot takes and it names none of them.
    fn rival_candidates(&self, answer: &Input<T>) -> Option<Vec<T>> {
        let pool = self.pool_of(answer).filter(|_| is_answer(&answer.token))?;
        let spec = self.plan.gates[answer.verdict.gate].spec;
        let trail = self.plan.entering(answer.verdict.gate, answer.verdict.slot, &answer.token);
        let fit = Fit::beside(answer.side(&trail), answer.verdict.tenant().map(|tenant| &**tenant));
        (0..pool.len()).filter(|&slot| slot != answer.verdict.slot).find_map(|slot| {
            let fitting = || pool[slot].fitting(&fit, 0).map(|entry| &self.held[entry.value].input.token);
            if answer.token.trail().marks.are_of_reply() && fitting().any(|other| descends(&answer.token, other)) {
                return None;
            }
            let wanted = spec.slots[slot].take.paired();
            let candidates = fitting().filter(|other| is_guess(&answer.token, other));
            let candidates: Vec<_> = candidates.take(MAX_NAMED.max(wanted + 1)).cloned().collect();
            (candidates.len() > wanted).then(|| candidates.into_iter().take(MAX_NAMED).collect())
        })
    }

    /// Whether upstream work that needs no further publish is under way. A reply has said what it means, and does not wait.
    fn may_get_another_candidate(&self, answer: &Input<T>) -> bool {
        let (trail, planned) = (answer.token.trail(), &self.plan.gates[answer.verdict.gate]);
        let Some(cascade) = self.cascades.get(&trail.cascade).filter(|_| !trail.marks.are_of_reply()) else {
            return false;
        };
        let runs = cascade.runs.iter().rev().filter_map(|&key| self.running.get(key));
        let may_hold_back = !self.batches.is_empty() || !self.timers.is_empty();
        let held = cascade.held.iter().take_while(|_| may_hold_back).filter_map(|&key| self.held.get(key));
        let is_on_its_way = |held: &&Held<T>| match held.place {
            Place::Group(key) => matches!(self.groups[key].state, GroupState::Batched(..)),
            Place::Embargo { .. } => true,
            Place::Pool(_) | Place::Collectable | Place::Elsewhere => false,
        };
        let held = held.filter(is_on_its_way).map(|held| (held.input.verdict.gate, held.input.token.trail()));
        runs.map(|run| (run.gate(), &run.trail)).chain(held).any(|(gate, upstream)| {
            let side = Side { marks: &upstream.marks, role: Role::Run };
            planned.gets_partners_from(self.plan.gates[gate].agent, answer.verdict.slot)
                && !side.marks.name(answer.token.fingerprint())
                && side.may_pair(answer.side(trail))
        })
    }

    fn pool_of(&self, input: &Input<T>) -> Option<&Pool> {
        self.pools.get(&(input.verdict.gate, Scope::Cascade(input.token.trail().cascade.clone())))
    }
}
