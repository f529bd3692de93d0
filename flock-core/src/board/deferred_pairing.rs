//! Defers a group for as long as upstream work could show it to be the wrong one.
//!
//! That applies to a guess (see `ambiguity`), and to an input that begins a round of a loop and has found only a
//! partner of the round before. The newest input stays in its pool as *deferred*, and is tried again when the step
//! ends.

use std::sync::Arc;

use super::collect_sources::SourceHandle;
use super::partner_search::Rounds;
use super::waiting_inputs::{GroupState, HeldInput, HeldKey, Location};
use super::{ArtifactRef, Board, GateId, Input, RunKey};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

pub(super) struct DeferredInput {
    /// Stale if the input has left meanwhile.
    pub(super) key: HeldKey,
    /// Set once the input outlasts a step, so that the `all(..)` gates downstream wait for it.
    pub(super) source: Option<(SourceHandle, Arc<Lineage>)>,
}

/// The event after which a deferred input is tried again.
pub(super) enum DeferredUntil {
    /// The end of this run.
    RunEnds(RunKey),
    /// The end of any work in the input's cascade.
    CascadeChanges,
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn defer(&mut self, key: HeldKey) {
        let cascade = self.held[key].input.artifact.lineage().cascade.clone();
        self.queue_deferred(cascade, DeferredInput { key, source: None });
    }

    fn queue_deferred(&mut self, cascade: CorrelationId, deferred: DeferredInput) {
        self.deferred.entry(cascade.clone()).or_default().push(deferred);
        self.to_resolve.push(cascade);
    }

    /// Queues the deferred inputs that the end of some work may resolve. `run` is that work, if it was a run.
    pub(super) fn wake_deferred(&mut self, lineage: &Lineage, run: Option<RunKey>) {
        if !self.deferred.is_empty() {
            self.to_resolve.extend(lineage.cascades().filter(|id| self.deferred.contains_key(id)).cloned());
        }
        if !self.deferred_by_run.is_empty() {
            for (cascade, deferred) in run.and_then(|run| self.deferred_by_run.remove(&run)).unwrap_or_default() {
                self.queue_deferred(cascade, deferred);
            }
        }
    }

    /// Tries each deferred input of a cascade, and defers again those that must still wait.
    pub(super) fn resolve_deferred(&mut self, cascade: CorrelationId) {
        let mut deferred = self.deferred.remove(&cascade).unwrap_or_default();
        // Upstream gates go first, because a run that they start may bring another candidate.
        let rank = |held: &HeldInput<T>| self.plan.agents[self.plan.gates[held.input.gate_match.gate].agent].rank;
        deferred.sort_by_key(|input| self.held.get(input.key).map(rank));
        for DeferredInput { key, source } in deferred {
            let Some(awaited) = self.try_resolve(key) else {
                if let Some((source, lineage)) = source {
                    self.remove_source(source, &lineage, false);
                }
                continue;
            };
            let input = &self.held[key].input;
            let upstream = input.upstream();
            let lineage = input.artifact.lineage().clone();
            let source = Some(source.unwrap_or_else(|| (self.add_source(upstream, &lineage), lineage)));
            let deferred = DeferredInput { key, source };
            match awaited {
                DeferredUntil::RunEnds(run) => {
                    self.deferred_by_run.entry(run).or_default().push((cascade.clone(), deferred))
                }
                DeferredUntil::CascadeChanges => self.deferred.entry(cascade.clone()).or_default().push(deferred),
            }
        }
    }

    /// Fires the input's group if that is now certain, and drops ambiguous publishes. Returns what the input must wait
    /// for, or `None` if it is no longer deferred.
    fn try_resolve(&mut self, key: HeldKey) -> Option<DeferredUntil> {
        if let Location::Offered(_) = self.held.get(key)?.location {
            return self.resolve_answer(key);
        }
        loop {
            let input = &self.held.get(key).filter(|held| matches!(held.location, Location::Pool(_)))?.input;
            let scope = input.cascade_scope();
            let same_round = self.partners(input, &scope, Rounds::Same);
            let crosses_rounds = same_round.is_none();
            let Some(partners) = same_round.or_else(|| self.partners_across_rounds(input, &scope)) else {
                self.drop_if_ambiguous(key);
                return None;
            };
            let group = || partners.iter().map(|&partner| &self.held[partner].input).chain([input]);
            if crosses_rounds && let Some(awaited) = group().find_map(|input| self.work_towards_own_round(input)) {
                return Some(awaited);
            }
            let guesses: Vec<_> =
                self.guesses(input, &partners).into_iter().map(|guess| guess.unwrap_or(key)).collect();
            if guesses.iter().any(|&guess| self.drop_if_ambiguous(guess)) {
                continue;
            }
            if guesses.iter().any(|&guess| self.may_get_another_candidate(&self.held[guess].input)) {
                return Some(DeferredUntil::CascadeChanges);
            }
            let input = self.release(key)?;
            let group = self.take_group(input, &partners);
            self.dispatch_group(group);
            return None;
        }
    }

    /// If the input begins a round, the work that descends from it and may bring it a partner of that round.
    fn work_towards_own_round(&self, input: &Input<T>) -> Option<DeferredUntil> {
        let fingerprint = input.artifact.fingerprint();
        if !input.artifact.lineage().branches.begin_a_round(fingerprint) {
            return None;
        }
        self.work_towards_partners(input, |_, lineage| lineage.branches.contains_artifact(fingerprint))
    }

    /// Finds work that passes `filter`, leads to another slot of the input's gate, and needs no further publish.
    pub(super) fn work_towards_partners(
        &self,
        input: &Input<T>,
        filter: impl Fn(GateId, &Lineage) -> bool,
    ) -> Option<DeferredUntil> {
        let cascade = self.cascades.get(&input.artifact.lineage().cascade)?;
        let planned = &self.plan.gates[input.gate_match.gate];
        let is_relevant = |gate: GateId, lineage: &Lineage| {
            planned.gets_partners_from(self.plan.gates[gate].agent, input.gate_match.slot) && filter(gate, lineage)
        };
        let is_relevant_run =
            |key: &&RunKey| self.running.get(**key).is_some_and(|run| is_relevant(run.gate(), &run.lineage));
        if let Some(&run) = cascade.runs.iter().rev().find(is_relevant_run) {
            return Some(DeferredUntil::RunEnds(run));
        }
        if self.batches.is_empty() && self.timers.is_empty() {
            return None;
        }
        let needs_no_publish = |held: &&HeldInput<T>| match held.location {
            Location::Group(key) => matches!(self.groups[key].state, GroupState::Batched(..)),
            Location::Embargo { .. } => true,
            Location::Pool(_)
            | Location::Choosing(_)
            | Location::Offered(_)
            | Location::Collectable
            | Location::Elsewhere => false,
        };
        let mut held = cascade.held.iter().filter_map(|&key| self.held.get(key)).filter(needs_no_publish);
        held.any(|held| is_relevant(held.input.gate_match.gate, held.input.artifact.lineage()))
            .then_some(DeferredUntil::CascadeChanges)
    }
}
