//! Holds a group back for as long as work upstream could show it to be the wrong one.
//!
//! That is so for a guess, as `answers` has it, and for an input that begins a round of a loop and has found only a
//! partner of the round before. The newest member is held as *undecided*, and looked at again when the step ends.

use std::sync::Arc;

use super::gather::Source;
use super::search::Rounds;
use super::waiting_inputs::{GroupState, Held, HeldKey, Location};
use super::{ArtifactRef, Board, GateId, Input, RunKey};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

pub(super) struct Undecided {
    /// It may have left meanwhile.
    pub(super) key: HeldKey,
    /// Once it waits, the `all` gates downstream wait for it.
    pub(super) source: Option<(Source, Arc<Lineage>)>,
}

/// What an input stays undecided for.
pub(super) enum Awaited {
    Run(RunKey),
    /// Any change in its cascade may decide it.
    Cascade,
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn note_undecided(&mut self, key: HeldKey) {
        let cascade = self.held[key].input.artifact.lineage().cascade.clone();
        self.decide_soon(cascade, Undecided { key, source: None });
    }

    fn decide_soon(&mut self, cascade: CorrelationId, undecided: Undecided) {
        self.undecided.entry(cascade.clone()).or_default().push(undecided);
        self.to_decide.push(cascade);
    }

    /// Some work has ended, which was this run if it was one.
    pub(super) fn wake_undecided(&mut self, lineage: &Lineage, run: Option<RunKey>) {
        if !self.undecided.is_empty() {
            self.to_decide.extend(lineage.cascades().filter(|id| self.undecided.contains_key(id)).cloned());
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
        let rank = |held: &Held<T>| self.plan.agents[self.plan.gates[held.input.gate_match.gate].agent].rank;
        undecided.sort_by_key(|it| self.held.get(it.key).map(rank));
        for Undecided { key, source } in undecided {
            let Some(awaited) = self.decide(key) else {
                if let Some((source, lineage)) = source {
                    self.remove_source(source, &lineage, false);
                }
                continue;
            };
            let input = &self.held[key].input;
            let (upstream, lineage) = (input.upstream(), input.artifact.lineage().clone());
            let source = Some(source.unwrap_or_else(|| (self.add_source(upstream, &lineage), lineage)));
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
            let input = &self.held.get(key).filter(|held| matches!(held.place, Location::Pool(_)))?.input;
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
        let fingerprint = input.artifact.fingerprint();
        let begins_round = input.artifact.lineage().branches.begin_a_round(fingerprint);
        begins_round.then(|| self.work_towards_partners(input, |_, lineage| lineage.branches.name(fingerprint)))?
    }

    /// Some work that passes `filter`, leads to another slot of the input's gate, and needs no further publish.
    pub(super) fn work_towards_partners(
        &self,
        input: &Input<T>,
        filter: impl Fn(GateId, &Lineage) -> bool,
    ) -> Option<Awaited> {
        let (cascade, planned) =
            (self.cascades.get(&input.artifact.lineage().cascade)?, &self.plan.gates[input.gate_match.gate]);
        let counts = |gate: GateId, lineage: &Lineage| {
            planned.gets_partners_from(self.plan.gates[gate].agent, input.gate_match.slot) && filter(gate, lineage)
        };
        let is_it = |key: &&RunKey| self.running.get(**key).is_some_and(|run| counts(run.gate(), &run.lineage));
        if let Some(&run) = cascade.runs.iter().rev().find(is_it) {
            return Some(Awaited::Run(run));
        }
        if self.batches.is_empty() && self.timers.is_empty() {
            return None;
        }
        let is_on_its_way = |held: &&Held<T>| match held.place {
            Location::Group(key) => matches!(self.groups[key].state, GroupState::Batched(..)),
            Location::Embargo { .. } => true,
            Location::Pool(_) | Location::Collectable | Location::Elsewhere => false,
        };
        let mut held = cascade.held.iter().filter_map(|&key| self.held.get(key)).filter(is_on_its_way);
        held.any(|held| counts(held.input.gate_match.gate, held.input.artifact.lineage())).then_some(Awaited::Cascade)
    }
}
