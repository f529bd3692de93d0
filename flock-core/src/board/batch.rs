//! Holds groups until there are enough of them, or the first has waited long enough.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::holding::{GroupKey, GroupState};
use super::{Board, GateId, Inputs, Seq, Timer, TimerKey, Token, tenant_of};
use crate::agent::spec::BatchSpec;

/// A gate has one batch for each tenant, and one for inputs that have none.
pub(super) type BatchKey = (GateId, Option<Arc<str>>);

#[derive(Default)]
pub(super) struct Batch {
    pub(super) groups: BTreeMap<Seq, GroupKey>,
    timer: Option<TimerKey>,
}

impl<T: Token> Board<T> {
    pub(super) fn add_to_batch(&mut self, inputs: Inputs<T>, spec: BatchSpec) {
        let key = (inputs[0].verdict.gate, tenant_of(&inputs));
        if !self.batches.contains_key(&key) {
            let timer =
                spec.timeout.map(|timeout| self.set_timer(self.now.after(timeout), Timer::BatchTimeout(key.clone())));
            self.batches.insert(key.clone(), Batch { timer, ..Batch::default() });
        }
        let seq = self.next_seq();
        let group = self.hold_group(inputs, GroupState::Batched(seq));
        let groups = &mut self.batches.entry(key.clone()).or_default().groups;
        groups.insert(seq, group);
        if Some(groups.len()) == spec.size {
            self.start_batch(&key);
        }
    }

    pub(super) fn leave_batch(&mut self, key: &BatchKey, seq: Seq) {
        let Some(batch) = self.batches.get_mut(key) else { return };
        batch.groups.remove(&seq);
        if batch.groups.is_empty() {
            self.start_batch(key);
        }
    }

    /// Ends the batch, and starts a run unless it is empty.
    pub(super) fn start_batch(&mut self, key: &BatchKey) {
        let Some(batch) = self.batches.remove(key) else { return };
        self.clear_timer(batch.timer);
        let mut inputs: Inputs<T> = batch.groups.into_values().flat_map(|group| self.release_group(group)).collect();
        // Stable, so that the k-th of each type are one group.
        inputs.sort_by_key(|input| input.verdict.slot);
        if !inputs.is_empty() {
            self.start(inputs);
        }
    }

    /// A batch downstream of these may still fill with their outputs, so it is left for a later call.
    pub(super) fn flush_most_upstream(&mut self) -> bool {
        let rank = |(gate, _): &BatchKey| self.plan.agents[self.plan.gates[*gate].agent].rank;
        let lowest = self.batches.keys().map(rank).min();
        let mut keys: Vec<_> = self.batches.keys().filter(|key| Some(rank(key)) == lowest).cloned().collect();
        keys.sort_unstable();
        keys.iter().for_each(|key| self.start_batch(key));
        lowest.is_some()
    }
}
