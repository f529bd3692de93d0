//! Expires the inputs of settled cascades once they have waited too long, or too many wait.

use std::collections::BTreeMap;

use super::{ArtifactRef, Board, BoardTimer, Seq, TimerKey};
use crate::{CorrelationId, ExpiryReason};

/// The cascades that only a publish can move on, oldest first. Only these are subject to retention.
#[derive(Default)]
pub(super) struct ParkedCascades {
    pub(super) cascades: BTreeMap<Seq, CorrelationId>,
    /// The sum of the cascades' weights.
    pub(super) weight: usize,
}

/// One cascade's entry in [`ParkedCascades`].
pub(super) struct Parking {
    pub(super) seq: Seq,
    /// What the cascade counts towards `max_waiting`: its held inputs, or 1 if it only remembers a failure.
    pub(super) weight: usize,
    pub(super) timer: Option<TimerKey>,
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn park(&mut self, id: &CorrelationId, weight: usize) {
        let seq = self.next_seq();
        let timer =
            self.plan.limits.max_wait.map(|age| self.set_timer(self.now.after(age), BoardTimer::Retention(id.clone())));
        self.parked.cascades.insert(seq, id.clone());
        self.parked.weight += weight;
        self.cascades.entry(id.clone()).or_default().extras().parking = Some(Parking { seq, weight, timer });
    }

    pub(super) fn unpark(&mut self, parking: Parking) {
        self.parked.cascades.remove(&parking.seq);
        self.parked.weight -= parking.weight;
        self.clear_timer(parking.timer);
    }

    /// Expires one input of the oldest parked cascade if more wait than retention allows. Returns whether more did.
    pub(super) fn expire_one_beyond_retention(&mut self) -> bool {
        let excess = self.plan.limits.max_waiting.is_some_and(|limit| self.parked.weight > limit);
        let Some(oldest) = self.parked.cascades.values().next().filter(|_| excess).cloned() else { return false };
        self.expire_oldest_of(&oldest);
        true
    }

    /// Expires the oldest input of a cascade. If there is none it returns false, and forgets the cascade's failures,
    /// which lets the cascade leave the board.
    pub(super) fn expire_oldest_of(&mut self, id: &CorrelationId) -> bool {
        let cascade = self.cascade_mut(id);
        let Some(oldest) = cascade.held.pop_front() else {
            if cascade.active == 0 {
                let collectors = std::mem::take(&mut cascade.extras().collectors);
                self.drop_collectors(collectors);
            }
            return false;
        };
        self.expire(oldest, ExpiryReason::Retention);
        true
    }
}
