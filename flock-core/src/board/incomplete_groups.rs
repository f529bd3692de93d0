//! Sorts the inputs that wait at a gate into the groups that they will fire in, so that a person can complete one.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::{ArtifactRef, GateId, GateMatch, Input, MatchOutcome, Plan, Stall};
use crate::AnyArtifact;
use crate::data::report::WaitReason;
use crate::spec::{Pairing, Take};

/// Inputs that belong together, and lack the rest of one firing.
pub(crate) struct IncompleteGroup {
    /// Oldest first.
    pub(crate) held: Vec<AnyArtifact>,
    /// The slots that it cannot fire without, or that it waits for until the deadline.
    pub(crate) vacant_slots: SmallVec<[usize; 2]>,
}

impl Plan {
    /// A stall has all that a pool holds of one cascade, which may be many items of a fan-out.
    pub(crate) fn incomplete_groups(&self, stall: Stall<AnyArtifact>) -> Vec<IncompleteGroup> {
        let slots = self.gates[stall.gate].spec.slots;
        let lacking = match &stall.reason {
            WaitReason::Lacks { types, .. } | WaitReason::Optional { types, deadline: Some(_), .. } => &types[..],
            WaitReason::Unrelated => &[],
            _ => return Vec::new(),
        };
        let is_lacking = |slot: &usize| lacking.iter().any(|(name, _)| *name == slots[*slot].info.name);
        let lacking: SmallVec<[usize; 2]> = (0..slots.len()).filter(is_lacking).collect();
        if lacking.iter().any(|&slot| !matches!(slots[slot].take, Take::Count(_))) {
            return vec![IncompleteGroup { held: stall.artifacts.into_vec(), vacant_slots: lacking }];
        }

        let is_whole_pool = stall.holds.iter().map(|(_, count)| count).sum::<usize>() <= stall.artifacts.len();
        let mut queues = self.queues_by_slot(stall.gate, stall.artifacts);
        let mut groups = Vec::new();
        while let Some(mut group) = self.take_oldest_group(stall.gate, &mut queues) {
            // What other cascades have in the pool may fill a slot too.
            group.vacant_slots.retain(|slot| is_whole_pool || lacking.contains(slot));
            groups.push(group);
        }
        groups
    }

    fn queues_by_slot(&self, gate: GateId, held: SmallVec<[AnyArtifact; 1]>) -> Vec<VecDeque<Input<AnyArtifact>>> {
        let slots = self.gates[gate].spec.slots;
        let mut queues = vec![VecDeque::new(); slots.len()];
        for (seq, artifact) in (1..).zip(held) {
            if let Some(slot) = slots.iter().position(|slot| slot.info.name == artifact.type_name()) {
                let gate_match = GateMatch::new(gate, slot, None, MatchOutcome::Accepted);
                queues[slot].push_back(Input { artifact, seq, is_uncorrelated: false, gate_match });
            }
        }
        queues
    }

    fn take_oldest_group(&self, gate: GateId, queues: &mut [VecDeque<Input<AnyArtifact>>]) -> Option<IncompleteGroup> {
        let oldest =
            queues.iter_mut().filter(|queue| !queue.is_empty()).min_by_key(|queue| queue[0].seq)?.pop_front()?;
        let own_slot = oldest.gate_match.slot;
        let (mut group, mut vacant_slots) = (vec![oldest], smallvec![]);
        for (slot, (queue, spec)) in queues.iter_mut().zip(self.gates[gate].spec.slots).enumerate() {
            for _ in usize::from(slot == own_slot)..spec.take.paired_count() {
                let partner = queue.iter().position(|other| group.iter().all(|it| self.belong_together(it, other)));
                let Some(partner) = partner.and_then(|position| queue.remove(position)) else {
                    vacant_slots.push(slot);
                    break;
                };
                group.push(partner);
            }
        }
        group.sort_by_key(|input| input.seq);
        Some(IncompleteGroup { held: group.into_iter().map(|input| input.artifact).collect(), vacant_slots })
    }

    fn belong_together<T: ArtifactRef>(&self, one: &Input<T>, other: &Input<T>) -> bool {
        let GateMatch { gate, slot, .. } = one.gate_match;
        let is_by_lineage = !matches!(self.gates[gate].spec.pairing, Pairing::Join(_) | Pairing::Global);
        let are_rivals = || {
            let mine = self.lineage_in_slot(gate, slot, &one.artifact);
            let theirs = self.lineage_in_slot(gate, other.gate_match.slot, &other.artifact);
            !one.side(&mine).may_pair(other.side(&theirs))
        };
        // A count collects, whatever the branches.
        let may_be_rivals = is_by_lineage && slot != other.gate_match.slot;
        !(may_be_rivals && are_rivals()) && self.reply_allows(one, other) && self.reply_allows(other, one)
    }
}
