//! Tells a durable store what it must keep for each gate, and what a restart makes of that.

use super::{ForcedFailure, GateId, GateMatch, MatchOutcome, Plan, RestoredInput};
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

    /// Whether the gate keeps an input of this type after a run on it. An `all(..)` does, since another group may need
    /// it.
    pub(crate) fn keeps_after_run(
        &self,
        gate: GateId,
        type_name: &str,
        forced_failure: Option<&ForcedFailure>,
    ) -> bool {
        let was_never_collected = forced_failure.is_some_and(ForcedFailure::is_gate_fault);
        let slot = self.gates[gate].spec.slots.iter().position(|slot| slot.info.name == type_name);
        !was_never_collected && slot.is_some_and(|slot| self.collects(gate, slot))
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
        let is_collected = match (self.collects(gate_match.gate, gate_match.slot), used) {
            (true, InputUse::Claimed | InputUse::Consumed) => true,
            (false, InputUse::Claimed) => return None,
            (_, InputUse::Unused) | (false, InputUse::Consumed) => false,
        };
        Some(RestoredInput { gate_match, is_uncorrelated, ordinal, is_collected })
    }
}
