//! Tells a durable store what it must keep for each gate, and what a restart makes of that.

use super::{ForcedFailure, GateId, GateMatch, MatchOutcome, Plan, RestoredInput};
use crate::AnyArtifact;
use crate::spec::{Pairing, Take, Window};

/// How far a gate had come with a stored input.
#[derive(Clone, Copy)]
pub(crate) enum InputUse {
    Unused,
    /// The store has recorded it as an input of a run that has not ended.
    Claimed,
    /// A run on the input has ended.
    Consumed,
}

impl Plan {
    /// Whether this slot of the gate is an `all(..)`.
    pub(super) fn collects(&self, gate: GateId, slot: usize) -> bool {
        matches!(self.gates[gate].spec.slots[slot].take, Take::All { .. })
    }

    /// Whether the gate keeps one of a run's `inputs` after the run, since another group may need it. An `all(..)`
    /// does, and so may a `maybe(..)` or a `first(..)`.
    pub(crate) fn keeps_after_run(
        &self,
        gate: GateId,
        input: &AnyArtifact,
        inputs: &[AnyArtifact],
        forced_failure: Option<&ForcedFailure>,
    ) -> bool {
        let slots = self.gates[gate].spec.slots;
        let slot_of = |input: &AnyArtifact| slots.iter().position(|slot| slot.info.name == input.type_name());
        let with_slots = inputs.iter().filter_map(|input| Some((slot_of(input)?, input)));
        let has_entered_gate = !forced_failure.is_some_and(ForcedFailure::is_gate_fault);
        has_entered_gate
            && slot_of(input)
                .is_some_and(|slot| self.collects(gate, slot) || self.keeps_offer(gate, slot, input, with_slots))
    }

    /// Whether this input advances its gate's count window. A store numbers such inputs, since a restart does not see
    /// those whose runs have ended.
    pub(crate) fn advances_count_window(&self, input: &GateMatch) -> bool {
        let has_count_window = matches!(self.gates[input.gate].spec.pairing, Pairing::Join(Window::Count(_)));
        has_count_window && !matches!(input.outcome(), MatchOutcome::Faulted(_))
    }

    /// How a stored input returns to its gate. `None` if it returns only as part of the run that claimed it.
    pub(crate) fn restored_input(
        &self,
        gate_match: GateMatch,
        is_uncorrelated: bool,
        ordinal: Option<u64>,
        used: InputUse,
    ) -> Option<RestoredInput> {
        let GateMatch { gate, slot, .. } = gate_match;
        let is_collected = match (self.collects(gate, slot) || self.gates[gate].shares_offers(slot), used) {
            (true, InputUse::Claimed | InputUse::Consumed) => true,
            (false, InputUse::Claimed) => return None,
            (_, InputUse::Unused) | (false, InputUse::Consumed) => false,
        };
        Some(RestoredInput { gate_match, is_uncorrelated, ordinal, is_collected })
    }
}
