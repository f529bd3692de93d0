//! `batch(..)`: holds groups until there are enough of them, or the first has waited long enough.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::GatePlan;
use super::waiting_inputs::{GroupKey, GroupState, Location};
use super::{ArtifactRef, Board, BoardTimer, GateId, Inputs, Seq, TimerKey, tenant_of};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::spec::BatchSpec;

/// The gate, the tenant, and the cascade if cascades are isolated. Inputs without a tenant have their own batch.
pub(super) type BatchKey = (GateId, Option<Arc<str>>, Option<CorrelationId>);

/// The groups of a batch that has not started, oldest first.
#[derive(Default)]
pub(super) struct PartialBatch {
    pub(super) groups: BTreeMap<Seq, GroupKey>,
    pub(super) timer: Option<TimerKey>,
}

impl GatePlan {
    /// Splits the inputs of a batch, which are ordered by slot, into their groups. Each input comes with its slot.
    pub(super) fn groups_of<'a, I>(&self, inputs: &'a [I]) -> Vec<Vec<(usize, &'a I)>> {
        let mut groups = vec![Vec::new(); inputs.len() / self.group_size];
        let mut inputs = inputs.iter();
        for (slot, spec) in self.spec.slots.iter().enumerate() {
            for group in &mut groups {
                group.extend(inputs.by_ref().take(spec.take.paired_count()).map(|input| (slot, input)));
            }
        }
        groups
    }
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn add_to_batch(&mut self, inputs: Inputs<T>, spec: BatchSpec) {
        let key = (inputs[0].gate_match.gate, tenant_of(&inputs), self.isolating_cascade(&inputs[0]));
        if !self.batches.contains_key(&key) {
            let timer = spec
                .timeout
                .map(|timeout| self.set_timer(self.now.after(timeout), BoardTimer::BatchTimeout(key.clone())));
            self.batches.insert(key.clone(), PartialBatch { timer, ..PartialBatch::default() });
        }
        let seq = self.next_seq();
        let group = self.hold_group(inputs, GroupState::Batched(key.clone(), seq));
        let groups = &mut self.batches.entry(key.clone()).or_default().groups;
        groups.insert(seq, group);
        if Some(groups.len()) == spec.size {
            self.start_batch(&key);
        }
    }

    /// Removes a group from its batch, and ends the batch if that leaves it empty.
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
        // The sort is stable, so the k-th inputs of all types still form one group.
        inputs.sort_by_key(|input| input.gate_match.slot);
        if !inputs.is_empty() {
            self.start(inputs);
        }
    }

    /// The batch of each batched input of a cascade. A batch may occur more than once.
    pub(super) fn batches_of(&self, id: &CorrelationId) -> Vec<BatchKey> {
        let keys = self.cascades.get(id).into_iter().flat_map(|cascade| &cascade.held);
        let batch_of = |location: &Location| match location {
            Location::Group(key) if let GroupState::Batched(batch, _) = &self.groups[*key].state => Some(batch.clone()),
            _ => None,
        };
        keys.filter_map(|key| batch_of(&self.held.get(*key)?.location)).collect()
    }

    /// Like [`flush`](Self::flush), for the batches that have an input of this cascade.
    pub(crate) fn flush_batches_of(&mut self, now: Time, id: &CorrelationId) {
        self.step(now, |board| {
            let keys = board.stand_ins.with_stand_ins(id).into_iter().flat_map(|id| board.batches_of(id)).collect();
            board.flush_most_upstream(keys);
        });
    }

    /// Starts the batches among `keys` that are [`next_to_flush`]. Returns whether there were any.
    pub(super) fn flush_most_upstream(&mut self, keys: Vec<BatchKey>) -> bool {
        let mut keys = next_to_flush(keys, |(gate, ..)| self.plan.agents[self.plan.gates[*gate].agent].rank);
        keys.sort_unstable();
        for key in &keys {
            self.start_batch(key);
        }
        !keys.is_empty()
    }
}

/// The partial batches whose agents have the lowest `rank`. One further downstream may still fill with their outputs,
/// so it is left for a later flush.
pub(crate) fn next_to_flush<B>(mut batches: Vec<B>, rank: impl Fn(&B) -> usize) -> Vec<B> {
    let lowest = batches.iter().map(&rank).min();
    batches.retain(|batch| Some(rank(batch)) == lowest);
    batches
}
