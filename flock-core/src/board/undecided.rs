//! Holds a group back for as long as work upstream could show it to be the wrong one.
//!
//! That is so for a guess, as `answers` has it, and for an input that begins a round of a loop and has found only a
//! partner of the round before. The newest member is held as *undecided*, and looked at again when the step ends.

use std::sync::Arc;

use super::gather::Source;
use super::holding::{GroupState, Held, HeldKey, Place};
use super::search::Rounds;
use super::{Board, GateId, Input, RunKey, Token};
use crate::CorrelationId;
use crate::data::lineage::Trail;

pub(super) struct Undecided {
    /// It may have left meanwhile.
    pub(super) key: HeldKey,
    /// Once it waits, the `all` gates downstream wait for it.
    pub(super) source: Option<(Source, Arc<Trail>)>,
}

/// What an input stays undecided for.
pub(super) enum Awaited {
    Run(RunKey),
    /// Any change in its cascade may decide it.
    Cascade,
}

impl<T: Token> Board<T> {
    pub(super) fn note_undecided(&mut self, key: HeldKey) {
        let cascade = self.held[key].input.token.trail().cascade.clone();
        self.decide_soon(cascade, Undecided { key, source: None });
    }

    fn decide_soon(&mut self, cascade: CorrelationId, undecided: Undecided) {
        self.undecided.entry(cascade.clone()).or_default().push(undecided);
        self.to_decide.push(cascade);
    }

    /// Some work has ended, which was this run if it was one.
    pub(super) fn wake_undecided(&mut self, trail: &Trail, run: Option<RunKey>) {
        if !self.undecided.is_empty() {
            self.to_decide.extend(trail.cascades().filter(|id| self.undecided.contains_key(id)).cloned());
        }
        if !self.awaiting_runs.is_empty() {
            for (cascade, undecided) in run.and_then(|run| self.awaiting_runs.remove(&run)).unwrap_or_default() {
                self.decide_soon(cascade, undecided);
            }
        }
    }

    pub(super) fn decide_in(&mut self, cascade: CorrelationId) {
        let mut undecided = self.undecided.remove(&cascade).unwrap_or_default();
        // What a gate upstream starts may bring another candidate.
        let rank = |held: &Held<T>| self.plan.agents[self.plan.gates[held.input.verdict.gate].agent].rank;
        undecided.sort_by_key(|it| self.held.get(it.key).map(rank));
        for Undecided { key, source } in undecided {
            let Some(awaited) = self.decide(key) else {
                if let Some((source, trail)) = source {
                    self.remove_source(source, &trail, false);
                }
                continue;
            };
            let input = &self.held[key].input;
            let (upstream, trail) = (input.upstream(), input.token.trail().clone());
            let source = Some(source.unwrap_or_else(|| (self.add_source(upstream, &trail), trail)));
            let undecided = Undecided { key, source };
            match awaited {
                Awaited::Run(run) => self.awaiting_runs.entry(run).or_default().push((cascade.clone(), undecided)),
                Awaited::Cascade => self.undecided.entry(cascade.clone()).or_default().push(undecided),
            }
        }
    }

    /// Fires its group if that is now certain, and drops the publishes that are ambiguous.
    fn decide(&mut self, key: HeldKey) -> Option<Awaited> {
        loop {
            let input = &self.held.get(key).filter(|held| matches!(held.place, Place::Pool(_)))?.input;
            let scope = input.cascade_scope();
            let of_its_round = self.partners(input, &scope, Rounds::Same);
            let crosses_rounds = of_its_round.is_none();
            let Some(partners) = of_its_round.or_else(|| self.partners_across_rounds(input, &scope)) else {
                self.drop_if_ambiguous(key);
                return None;
            };
            let members = || partners.iter().map(|&partner| &self.held[partner].input).chain([input]);
            if crosses_rounds && let Some(awaited) = members().find_map(|member| self.own_partner_to_come(member)) {
                return Some(awaited);
            }
            let answers: Vec<_> = self.guesses(input, &partners).into_iter().map(|it| it.unwrap_or(key)).collect();
            if answers.iter().any(|&answer| self.drop_if_ambiguous(answer)) {
                continue;
            }
            if answers.iter().any(|&answer| self.may_get_another_candidate(&self.held[answer].input)) {
                return Some(Awaited::Cascade);
            }
            let input = self.release(key)?;
            let group = self.take_group(input, &partners);
            self.grouped(group);
            return None;
        }
    }

    /// If the input begins a round, the work that it has set off towards the other slots of its gate.
    fn own_partner_to_come(&self, input: &Input<T>) -> Option<Awaited> {
        let fingerprint = input.token.fingerprint();
        let begins_round = input.token.trail().marks.begin_a_round(fingerprint);
        begins_round.then(|| self.work_towards_partners(input, |_, trail| trail.marks.name(fingerprint)))?
    }

    /// Some work that passes `filter`, leads to another slot of the input's gate, and needs no further publish.
    pub(super) fn work_towards_partners(
        &self,
        input: &Input<T>,
        filter: impl Fn(GateId, &Trail) -> bool,
    ) -> Option<Awaited> {
        let (cascade, planned) =
            (self.cascades.get(&input.token.trail().cascade)?, &self.plan.gates[input.verdict.gate]);
        let counts = |gate: GateId, trail: &Trail| {
            planned.gets_partners_from(self.plan.gates[gate].agent, input.verdict.slot) && filter(gate, trail)
        };
        let is_it = |key: &&RunKey| self.running.get(**key).is_some_and(|run| counts(run.gate(), &run.trail));
        if let Some(&run) = cascade.runs.iter().rev().find(is_it) {
            return Some(Awaited::Run(run));
        }
        if self.batches.is_empty() && self.timers.is_empty() {
            return None;
        }
        let is_on_its_way = |held: &&Held<T>| match held.place {
            Place::Group(key) => matches!(self.groups[key].state, GroupState::Batched(..)),
            Place::Embargo { .. } => true,
            Place::Pool(_) | Place::Collectable | Place::Elsewhere => false,
        };
        let mut held = cascade.held.iter().filter_map(|&key| self.held.get(key)).filter(is_on_its_way);
        held.any(|held| counts(held.input.verdict.gate, held.input.token.trail())).then_some(Awaited::Cascade)
    }
}
