//! Rebuilds a board from what a store has kept, and retries a failed run.
//!
//! A restore is one long step: ended runs first, then the inputs in their order, then `end_restore`. No `all(..)` is
//! checked before the end, when all the work upstream of it is known again.

use std::sync::Arc;

use super::collect_sources::UpstreamWork;
use super::{ArtifactRef, Board, GateId, GateMatch, HeldKey, Input, Start};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

/// A stored artifact as an input of one gate.
pub(crate) struct RestoredInput {
    pub(super) gate_match: GateMatch,
    pub(super) is_uncorrelated: bool,
    /// The input's number among those that the gate has accepted, from 1, if the gate has a count window.
    pub(super) ordinal: Option<u64>,
    /// Whether an `all(..)` has given the input to a run, or it is a shared offer that a run has had. It is then kept
    /// only for further groups.
    pub(super) is_collected: bool,
}

impl RestoredInput {
    pub(crate) fn gate(&self) -> GateId {
        self.gate_match.gate
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Whether the rules depend on runs that have ended, so that a restore must supply them.
    pub(crate) fn needs_history(&self) -> bool {
        self.plan.has_collector
            || self.plan.has_choice
            || self.plan.agents.iter().any(|agent| agent.cycle.is_some() || agent.gates.len() > 1)
    }

    /// Records a run that has ended, for the breaker and the rule of one run for each set of `inputs` (fingerprints).
    pub(crate) fn restore_ended_run(&mut self, gate: GateId, lineage: &Lineage, inputs: &[u64], is_reentry: bool) {
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 {
            for cascade in lineage.cascades() {
                self.record_firing(cascade, agent, inputs.iter().copied());
            }
        }
        if is_reentry {
            self.count_iteration(agent, lineage);
        }
    }

    /// Records a run of a gate with a `maybe(..)` or a `first(..)`, so that what came too late for it stays out. Its
    /// `inputs` are in declared order. Call it after [`restore_run`](Self::restore_run).
    pub(crate) fn restore_choice(&mut self, inputs: Vec<(T, GateMatch)>) {
        let input = |(artifact, gate_match)| Input { artifact, seq: 0, is_uncorrelated: false, gate_match };
        if !inputs.is_empty() {
            self.record_choice(&Vec::from_iter(inputs.into_iter().map(input)));
        }
    }

    /// Blocks the `all` gates downstream of a run that failed, or of an input for `slot` that cannot be read.
    pub(crate) fn restore_failure(&mut self, gate: GateId, slot: Option<usize>, lineage: &Arc<Lineage>) {
        let upstream = slot.map_or(UpstreamWork::Run(gate), |slot| UpstreamWork::Input(gate, slot));
        let source = self.add_source(upstream, lineage);
        self.remove_source(source, lineage, true);
    }

    /// Returns an artifact that arrived at the time `at` to the gates that still hold it.
    pub(crate) fn restore_input(&mut self, at: Time, artifact: &T, embargo: Option<Time>, holds: Vec<RestoredInput>) {
        while self.fire_next_due(at) {}
        self.now = self.now.max(at);
        let seq = self.next_seq();
        for RestoredInput { gate_match, is_uncorrelated, ordinal, is_collected } in holds {
            if let Some(ordinal) = ordinal {
                self.restore_count_window(gate_match.gate, ordinal - 1);
            }
            let input = Input { artifact: artifact.clone(), seq, is_uncorrelated, gate_match };
            if is_collected && !self.plan.collects(input.gate_match.gate, input.gate_match.slot) {
                self.restore_shared_offer(&input);
            } else if is_collected {
                // A collected input is no longer held, and the null key finds nothing.
                self.index_collectable(&input, HeldKey::default());
            } else {
                self.admit(input, embargo);
            }
        }
    }

    /// Starts a run on the inputs that the store has recorded for it.
    pub(crate) fn restore_run(&mut self, start: Start<T>) {
        self.launch(UpstreamWork::Run(start.gate), Start { is_claimed: true, ..start });
    }

    /// Starts a failed run anew, and lets the `all` gates that it blocked wait for it.
    pub(crate) fn retry(&mut self, now: Time, start: Start<T>) {
        self.step(now, |board| {
            board.clear_failure(UpstreamWork::Run(start.gate), &start.lineage);
            board.restore_run(start);
        });
    }

    /// Ends a restore. The cancellations are applied before the time advances, so no timer fires for cancelled work.
    pub(crate) fn end_restore(&mut self, now: Time, mut cancelled: Vec<CorrelationId>) {
        // The cancellation of a stand-in follows from those of its members, which say who caused it.
        cancelled.retain(|id| !self.stand_ins.is_stand_in(id));
        cancelled.sort_unstable();
        // The last is settled first, and retention must find the cascades in the order in which they came.
        self.to_settle.others.reverse();
        for cascade in &cancelled {
            self.cancel_cascade(cascade);
        }
        self.finish_step();
        self.tick(now);
    }
}
