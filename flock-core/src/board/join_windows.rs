//! `join(within = ..)`: expires an input that has waited too long for its partners, by time or by count.

use std::collections::VecDeque;

use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Board, BoardTimer, GateId};
use crate::spec::{Pairing, Window};
use crate::{CorrelationId, ExpiryReason};

/// The state of a `join(within = n)`.
#[derive(Default)]
pub(super) struct CountWindow {
    /// How many inputs the gate has accepted.
    pub(super) accepted: u64,
    /// The held inputs, each with the value of `accepted` at its arrival.
    pub(super) waiting: VecDeque<(u64, HeldKey)>,
}

impl<T: ArtifactRef> Board<T> {
    /// Counts an accepted input towards a join's window. `held` is that input if it found no partners.
    pub(super) fn advance_window(
        &mut self,
        gate: GateId,
        isolated: Option<&CorrelationId>,
        window: Window,
        held: Option<HeldKey>,
    ) {
        match (window, held) {
            (Window::Time(within), Some(held)) => {
                self.set_held_timer(held, self.now.after(within), BoardTimer::WindowEnd(held))
            }
            (Window::Count(within), _) => {
                let window = self.count_window(gate, isolated);
                window.accepted += 1;
                window.waiting.extend(held.map(|held| (window.accepted, held)));
                self.expire_beyond(gate, isolated, within);
            }
            _ => {}
        }
    }

    fn count_window(&mut self, gate: GateId, isolated: Option<&CorrelationId>) -> &mut CountWindow {
        match isolated {
            Some(cascade) => self.cascade_mut(cascade).extras().count_windows.entry(gate).or_default(),
            None => self.count_windows.entry(gate).or_default(),
        }
    }

    /// Expires the inputs after which the gate has accepted `within` more.
    fn expire_beyond(&mut self, gate: GateId, isolated: Option<&CorrelationId>, within: u64) {
        while let CountWindow { accepted, waiting } = self.count_window(gate, isolated)
            && let Some((_, stale)) = waiting.pop_front_if(|(arrival, _)| *accepted - *arrival >= within)
        {
            self.expire(stale, ExpiryReason::JoinWindow);
        }
    }

    /// Advances a count window past the inputs that a restore does not see, because their runs have ended.
    pub(crate) fn restore_count_window(&mut self, gate: GateId, accepted: u64) {
        if let Pairing::Join(Window::Count(within)) = self.plan.gates[gate].spec.pairing {
            let window = self.count_windows.entry(gate).or_default();
            window.accepted = window.accepted.max(accepted);
            self.expire_beyond(gate, None, within);
        }
    }
}
