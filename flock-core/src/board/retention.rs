//! Expires the inputs of settled cascades once they have waited too long, or too many wait.
//!
//! The inputs that pair within a cascade go together, so that what is left never pairs in their place. Those of a
//! `join` or a global gate have nothing to do with each other, and go one by one. Those in a batch are bounded by its
//! size, so only their age counts. `losses` keeps the `all(..)` gates from firing without what has expired.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::waiting_inputs::{HeldInput, HeldKey, Location};
use super::{ArtifactRef, Board, BoardTimer, Effect, Input, Inputs, Seq, TimerKey};
use crate::spec::Pairing;
use crate::{CorrelationId, ExpiryReason};

/// The cascades that only a publish can move on. Only these are subject to retention.
#[derive(Default)]
pub(super) struct ParkedCascades {
    /// Those that have a weight, oldest first.
    pub(super) cascades: BTreeMap<Seq, CorrelationId>,
    /// The sum of the cascades' weights.
    pub(super) weight: usize,
    /// By stand-in cascade, the members that were due while it had work. They are parked anew when it settles.
    pub(super) spared: HashMap<CorrelationId, Vec<CorrelationId>>,
}

/// One cascade's entry in [`ParkedCascades`].
pub(super) struct Parking {
    pub(super) seq: Seq,
    /// What the cascade counts towards `max_waiting`: its inputs, or 1 if it only remembers a failure.
    pub(super) weight: usize,
    pub(super) timer: Option<TimerKey>,
}

/// Which limit a cascade has come up against.
#[derive(Clone, Copy)]
pub(super) enum Excess {
    Count,
    Age,
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn park(&mut self, id: &CorrelationId, weight: usize) {
        let seq = self.next_seq();
        let timer =
            self.plan.limits.max_wait.map(|age| self.set_timer(self.now.after(age), BoardTimer::Retention(id.clone())));
        if weight > 0 {
            self.parked.cascades.insert(seq, id.clone());
        }
        self.parked.weight += weight;
        self.cascades.entry(id.clone()).or_default().extras().parking = Some(Parking { seq, weight, timer });
    }

    pub(super) fn unpark(&mut self, id: &CorrelationId) {
        if let Some(parking) = self.cascades.get_mut(id).and_then(|cascade| cascade.extras.as_mut()?.parking.take()) {
            self.parked.cascades.remove(&parking.seq);
            self.parked.weight -= parking.weight;
            self.clear_timer(parking.timer);
        }
    }

    /// Queues the members that were spared for the sake of a stand-in cascade, so that they are parked again.
    pub(super) fn release_spared(&mut self, stand_in: &CorrelationId) {
        for member in self.parked.spared.remove(stand_in).unwrap_or_default() {
            if self.cascades.contains_key(&member) {
                self.cascade_mut(&member);
            }
        }
    }

    /// Whether a held input counts towards `max_waiting`, which it does in its own cascade.
    pub(super) fn counts_as_waiting(&self, HeldInput { input, location, .. }: &HeldInput<T>) -> bool {
        !matches!(location, Location::Group(_)) || self.plan.gates[input.gate_match.gate].spec.batch.is_none()
    }

    /// Expires inputs of the oldest parked cascade if more wait than retention allows. Returns whether more did.
    pub(super) fn expire_beyond_retention(&mut self) -> bool {
        let excess = self.plan.limits.max_waiting.is_some_and(|limit| self.parked.weight > limit);
        let Some(oldest) = self.parked.cascades.values().next().filter(|_| excess).cloned() else { return false };
        self.apply_retention(&oldest, Excess::Count);
        true
    }

    pub(super) fn apply_retention(&mut self, id: &CorrelationId, excess: Excess) {
        if self.replays_format_3 {
            while self.expire_oldest_as_format_3(id) && matches!(excess, Excess::Age) {}
            return;
        }
        self.unpark(id);
        if let Some(stand_in) = self.with_runs_or_timers(id).cloned() {
            self.parked.spared.entry(stand_in).or_default().push(id.clone());
            return;
        }
        let due = self.inputs_due(id, excess);
        // What else is held here belongs to other cascades, and expires with those.
        if due.is_empty() && !self.cascades.get(id).is_some_and(|cascade| cascade.remembers_a_failure()) {
            return;
        }
        self.expire_together(id, due);
        let cascade = self.cascade_mut(id);
        if cascade.counted == 0 && cascade.active == 0 {
            let collectors = std::mem::take(&mut cascade.extras().collectors);
            for (gate, collector) in BTreeMap::from_iter(&collectors) {
                self.lose_collector(id, *gate, collector);
            }
            self.drop_collectors(collectors);
        }
    }

    /// The inputs of a cascade that must go next.
    fn inputs_due(&mut self, id: &CorrelationId, excess: Excess) -> Vec<HeldKey> {
        self.prune_released(id);
        let keys = self.cascades.get(id).into_iter().flat_map(|cascade| &cascade.held);
        let held = keys.filter_map(|&key| Some((key, self.held.get(key)?)));
        let own = held.filter(|(_, held)| held.input.artifact.lineage().cascade == *id);
        if let Excess::Age = excess {
            return own.map(|(key, _)| key).collect();
        }
        let pairs_in_cascade =
            |held: &HeldInput<T>| self.plan.gates[held.input.gate_match.gate].spec.pairing == Pairing::Cascade;
        let mut counted = own.filter(|(_, held)| self.counts_as_waiting(held)).peekable();
        match counted.peek() {
            Some(&(oldest, held)) if !pairs_in_cascade(held) => vec![oldest],
            _ => counted.filter(|(_, held)| pairs_in_cascade(held)).map(|(key, _)| key).collect(),
        }
    }

    /// Their partners from other cascades pair again only once all of them have gone.
    fn expire_together(&mut self, id: &CorrelationId, keys: Vec<HeldKey>) {
        let mut partners = Inputs::new();
        let mut expired = Vec::new();
        for key in keys {
            let is_elsewhere = self.held.get(key).is_some_and(|held| matches!(held.location, Location::Elsewhere));
            expired.extend(self.evict(key, &mut partners).map(|input| (input, is_elsewhere)));
        }
        let (own, others): (Vec<_>, Vec<_>) =
            partners.into_iter().partition(|partner| partner.artifact.lineage().cascade == *id);
        expired.extend(own.into_iter().map(|input| (input, false)));
        // A store must have the losses before it lets go of any input.
        for (input, _) in &expired {
            self.lose_input(input);
        }
        // An input that waits on another board is reported there.
        for (Input { artifact, gate_match, .. }, _) in expired.into_iter().filter(|(_, is_elsewhere)| !is_elsewhere) {
            let reason = ExpiryReason::Retention;
            self.effects.push_back(Effect::Expired { gate: gate_match.gate, artifact, reason, candidates: Vec::new() });
        }
        self.deliver_again(others.into());
    }

    /// Expires the oldest input of a cascade. If there is none it returns false, and forgets the cascade's failures,
    /// which lets the cascade leave the board.
    fn expire_oldest_as_format_3(&mut self, id: &CorrelationId) -> bool {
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
