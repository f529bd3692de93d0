//! Holds groups until there are enough of them, or the first has waited long enough.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::GatePlan;
use super::waiting_inputs::{GroupKey, GroupState, Location};
use super::{ArtifactRef, Board, GateId, Inputs, Seq, Timer, TimerKey, tenant_of};
use crate::CorrelationId;
use crate::spec::BatchSpec;

/// A gate has one batch for each tenant and one for inputs that have none, and those for each cascade if it is isolated.
pub(super) type BatchKey = (GateId, Option<Arc<str>>, Option<CorrelationId>);

#[derive(Default)]
pub(super) struct Batch {
    pub(super) groups: BTreeMap<Seq, GroupKey>,
    pub(super) timer: Option<TimerKey>,
}

impl GatePlan {
    /// The inputs of a batch lie slot by slot. This gives them group by group, each with its slot.
    pub(super) fn groups_of<'a, I>(&self, inputs: &'a [I]) -> Vec<Vec<(usize, &'a I)>> {
        let mut groups = vec![Vec::new(); inputs.len() / self.group_size];
        let mut inputs = inputs.iter();
        for (slot, spec) in self.spec.slots.iter().enumerate() {
            for group in &mut groups {
                group.extend(inputs.by_ref().take(spec.take.paired()).map(|input| (slot, input)));
            }
        }
        groups
    }
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn add_to_batch(&mut self, inputs: Inputs<T>, spec: BatchSpec) {
        let key = (inputs[0].gate_match.gate, tenant_of(&inputs), self.isolate(&inputs[0]));
        if !self.batches.contains_key(&key) {
            let timer =
                spec.timeout.map(|timeout| self.set_timer(self.now.after(timeout), Timer::BatchTimeout(key.clone())));
            self.batches.insert(key.clone(), Batch { timer, ..Batch::default() });
        }
        let seq = self.next_seq();
        let group = self.hold_group(inputs, GroupState::Batched(key.clone(), seq));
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
        inputs.sort_by_key(|input| input.gate_match.slot);
        if !inputs.is_empty() {
            self.start(inputs);
        }
    }

    pub(super) fn batches_of(&self, cascade: &CorrelationId) -> Vec<BatchKey> {
        let held = self.cascades.get(cascade).into_iter().flat_map(|it| &it.held).filter_map(|key| self.held.get(*key));
        let batch = |place: &Location| match place {
            Location::Group(key) if let GroupState::Batched(batch, _) = &self.groups[*key].state => Some(batch.clone()),
            _ => None,
        };
        held.filter_map(|held| batch(&held.place)).collect()
    }

    /// Starts those of these partial batches that are [`next_to_flush`]. False if there are none.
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
