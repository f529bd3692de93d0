//! Takes an arriving artifact to its gates, and each input on to the next stage: pairing, a batch, a choice, a
//! collector or a run.

use std::sync::Arc;

use smallvec::SmallVec;

use super::lineage::{Side, SideRole};
use super::waiting_inputs::Location;
use super::{
    Arrival, ArtifactRef, Board, BoardTimer, Effect, ForcedFailure, GateMatch, MatchOutcome, Plan, RunKey, Seq,
};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;

/// An artifact on its way through one gate.
#[derive(Clone)]
pub(super) struct Input<T> {
    pub(super) artifact: T,
    /// When the artifact arrived. Its inputs at all gates share the number.
    pub(super) seq: Seq,
    pub(super) is_uncorrelated: bool,
    pub(super) gate_match: GateMatch,
}

impl<T: ArtifactRef> Input<T> {
    pub(super) fn role(&self) -> SideRole {
        SideRole::of_input(
            &self.artifact.lineage().branches,
            self.artifact.fingerprint(),
            self.gate_match.publish_routes,
        )
    }

    /// This input as one side of a comparison. `lineage` comes from `Plan::lineage_in_slot`.
    pub(super) fn side<'a>(&self, lineage: &'a Lineage) -> Side<'a> {
        Side::new(&lineage.branches, self.role())
    }
}

pub(super) type Inputs<T> = SmallVec<[Input<T>; 2]>;

/// The tenant of a group. Each of its inputs has that tenant or none.
pub(super) fn tenant_of<T>(inputs: &[Input<T>]) -> Option<Arc<str>> {
    inputs.iter().find_map(|input| input.gate_match.tenant().cloned())
}

impl<T: ArtifactRef> Board<T> {
    /// Passes an artifact to each gate that matched it.
    pub(super) fn arrive(&mut self, arrival: &Arrival<T>) {
        let Arrival { ref artifact, is_uncorrelated, embargo, ref matches } = *arrival;
        let seq = self.next_seq();
        for gate_match in matches.iter().cloned() {
            self.admit(Input { artifact: artifact.clone(), seq, is_uncorrelated, gate_match }, embargo);
        }
    }

    pub(super) fn arrive_unless_cancelled(&mut self, arrival: &Arrival<T>) {
        if !self.is_cancelled(arrival.artifact.lineage()) {
            self.arrive(arrival);
        } else {
            self.drop_arrival(arrival);
        }
    }

    fn drop_arrival(&mut self, arrival: &Arrival<T>) {
        for gate_match in &arrival.matches {
            self.effects.push_back(Effect::Dropped(gate_match.gate, arrival.artifact.clone()));
        }
    }

    /// Delivers a run's outputs. A batch outlives the cancellation of some members, whose outputs are then dropped.
    pub(super) fn deliver_outputs(&mut self, run: RunKey, outputs: &[Arrival<T>]) {
        let is_batch = self.running.get(run).is_some_and(|running| running.lineage.has_several_members());
        for output in outputs {
            // Its call was abandoned while the run's end was being committed.
            if output.artifact.lineage().is_inner() && !self.running.contains_key(run) {
                self.drop_arrival(output);
            } else if is_batch {
                self.arrive_unless_cancelled(output);
            } else {
                self.arrive(output);
            }
        }
    }

    /// Delivers an input, or holds it until its embargo ends.
    #[inline]
    pub(super) fn admit(&mut self, input: Input<T>, embargo: Option<Time>) {
        if self.plan.has_race && self.has_lost_race(&input) {
            return self.drop_input(&input);
        }
        match embargo.filter(|end| *end > self.now) {
            Some(end) => {
                let source = self.add_source(input.upstream(), input.artifact.lineage());
                let held = self.hold(input, Location::Embargo { source, end });
                self.set_held_timer(held, end, BoardTimer::EmbargoEnd(held));
            }
            None => self.deliver(input),
        }
    }

    /// Takes an input into its gate, and passes on the group if the input completes one.
    pub(super) fn deliver(&mut self, input: Input<T>) {
        let gate = &self.plan.gates[input.gate_match.gate];
        if let MatchOutcome::Faulted(message) = input.gate_match.outcome() {
            let forced_failure = ForcedFailure::GateFault(message.clone());
            self.start_forced_failure(input, forced_failure);
        } else if gate.holds_groups && self.plan.collects(input.gate_match.gate, input.gate_match.slot) {
            self.add_collectable(input);
        } else if gate.holds_groups && gate.spec.slots[input.gate_match.slot].take.is_choice() {
            self.offer(input);
        } else if gate.group_size == 1 {
            if gate.holds_groups {
                self.dispatch_group(Inputs::from_iter([input]));
            } else {
                self.start_with_collected(&[input], &[]);
            }
        } else if let Some(group) = self.pair(input) {
            self.dispatch_group(group);
        }
    }

    /// Passes a complete group on to a batch, a choice or a collector, or straight to a run.
    pub(super) fn dispatch_group(&mut self, group: Inputs<T>) {
        let gate = &self.plan.gates[group[0].gate_match.gate];
        if let Some(batch) = gate.spec.batch {
            self.add_to_batch(group, batch);
        } else if gate.has_choice {
            self.begin_choice(group);
        } else if gate.has_collector {
            self.arm(group);
        } else {
            self.start(group);
        }
    }

    pub(super) fn drop_input(&mut self, input: &Input<T>) {
        self.effects.push_back(Effect::Dropped(input.gate_match.gate, input.artifact.clone()));
    }

    /// The input's cascade, if that is isolated. Joins, batches and global gates then stay within it. A rerun always
    /// is, or its copies would take the partners of other cascades. So is a call.
    pub(super) fn isolating_cascade(&self, input: &Input<T>) -> Option<CorrelationId> {
        let lineage = input.artifact.lineage();
        self.plan.isolates(lineage).then(|| lineage.cascade.clone())
    }
}

impl Plan {
    /// Whether the arrival begins a cascade, and does nothing there but start runs that have it as their only input.
    /// No other work can then depend on when it arrives.
    pub(crate) fn only_starts_runs<T>(&self, arrival: &Arrival<T>) -> bool {
        let starts_at_once = |gate_match: &GateMatch| {
            let gate = &self.gates[gate_match.gate];
            gate.group_size == 1 && !gate.holds_groups && gate_match.details.is_none()
        };
        let is_plain = arrival.is_uncorrelated && arrival.embargo.is_none() && !self.has_choice;
        is_plain && !arrival.matches.is_empty() && arrival.matches.iter().all(starts_at_once)
    }

    pub(super) fn isolates(&self, lineage: &Lineage) -> bool {
        self.limits.is_isolated || lineage.cascade.is_rerun() || lineage.is_inner()
    }
}
