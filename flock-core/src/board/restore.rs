//! Rebuilds a board from what a store has kept, and starts a failed run anew.
//!
//! A restore is one long step: ended runs first, then the inputs in their order, and `end_restore`. No `all`
//! gate is looked at before that, when all the work upstream of it is known again.

use std::sync::Arc;

use super::gather::Upstream;
use super::{ArtifactRef, Board, GateId, GateMatch, Input, Start};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

/// One gate's hold on a stored artifact.
pub(crate) struct RestoredInput {
    pub(super) gate_match: GateMatch,
    pub(super) plain: bool,
    /// Which input of the gate it was, if that has a count window.
    pub(super) ordinal: Option<u64>,
    /// An `all(..)` has given it to a run, and keeps it for further groups.
    pub(super) is_collected: bool,
}

impl RestoredInput {
    pub(crate) fn gate(&self) -> GateId {
        self.gate_match.gate
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Whether the board remembers anything of runs that have ended.
    pub(crate) fn needs_history(&self) -> bool {
        self.plan.gathers || self.plan.agents.iter().any(|agent| agent.cycle.is_some() || agent.gates.len() > 1)
    }

    pub(crate) fn restore_ended(&mut self, gate: GateId, lineage: &Lineage, inputs: &[u64], is_reentry: bool) {
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 {
            lineage.cascades().for_each(|cascade| _ = self.note_firing(cascade, agent, inputs.iter().copied()));
        }
        if is_reentry {
            self.count_iteration(agent, lineage);
        }
    }

    /// Blocks the `all` gates downstream of a run that failed, or of an input for `slot` that cannot be read.
    pub(crate) fn restore_failure(&mut self, gate: GateId, slot: Option<usize>, lineage: &Arc<Lineage>) {
        let source = self.add_source(slot.map_or(Upstream::Run(gate), |slot| Upstream::Input(gate, slot)), lineage);
        self.remove_source(source, lineage, true);
    }

    pub(crate) fn restore_input(&mut self, at: Time, artifact: &T, embargo: Option<Time>, holds: Vec<RestoredInput>) {
        while self.fire_next_due(at) {}
        self.now = self.now.max(at);
        let seq = self.next_seq();
        for RestoredInput { gate_match, plain, ordinal, is_collected } in holds {
            ordinal.into_iter().for_each(|ordinal| self.restore_count(gate_match.gate, ordinal - 1));
            let input = Input { artifact: artifact.clone(), seq, plain, gate_match };
            if is_collected { self.keep_collected(&input, Default::default()) } else { self.admit(input, embargo) }
        }
    }

    /// Starts a run on inputs that were chosen before.
    pub(crate) fn restore_run(&mut self, start: Start<T>) {
        self.launch(Upstream::Run(start.gate), Start { is_claimed: true, ..start });
    }

    /// Starts a failed run anew, and lets the `all` gates that it blocked wait for it.
    pub(crate) fn retry(&mut self, now: Time, start: Start<T>) {
        self.step(now, |board| {
            board.clear_failure(Upstream::Run(start.gate), &start.lineage);
            board.restore_run(start);
        });
    }

    /// Cancels first, so that no timer fires for what was cancelled.
    pub(crate) fn end_restore(&mut self, now: Time, mut cancelled: Vec<CorrelationId>) {
        // The cancellation of a stand-in follows from those of its members, which say who caused it.
        cancelled.retain(|id| !self.stand_ins.is_stand_in(id));
        cancelled.sort_unstable();
        cancelled.iter().for_each(|cascade| self.cancel_cascade(cascade));
        self.conclude();
        self.tick(now);
    }
}
