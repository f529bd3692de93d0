//! Holds a reply to the artifact that it names.
//!
//! A reply's *subject* at a slot is what it names, if the slot takes that type. Otherwise it is its nearest ancestor
//! that leads to the slot. A partner in that slot is the subject, or comes of it.

use super::answers::{descends, is_publish};
use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Board, Input, Plan};
use crate::data::lineage::Branches;

impl<T: ArtifactRef> Board<T> {
    /// For a search from `input`: whether a held input may join a chosen one, where either may be a reply.
    pub(super) fn honouring_replies(&self, input: &Input<T>) -> impl Fn(Option<HeldKey>, HeldKey) -> bool {
        move |chosen, new| {
            let (chosen, new) = (chosen.map_or(input, |key| &self.held[key].input), &self.held[new].input);
            self.plan.may_mean(chosen, new) && self.plan.may_mean(new, chosen)
        }
    }
}

impl Plan {
    /// False if `reply` names something that rules out this input of its gate.
    pub(super) fn may_mean<T: ArtifactRef>(&self, reply: &Input<T>, other: &Input<T>) -> bool {
        self.comes_of_subject(reply, other.gate_match.slot, &other.artifact.lineage().branches)
            || descends(&reply.artifact, &other.artifact)
    }

    /// Whether `work` comes of the reply's subject at this slot. True if there is no subject, or no reply.
    pub(super) fn comes_of_subject<T: ArtifactRef>(&self, reply: &Input<T>, slot: usize, work: &Branches) -> bool {
        let branches = &reply.artifact.lineage().branches;
        if !branches.are_of_reply() || !is_publish(&reply.artifact) {
            return true;
        }
        let gate = &self.gates[reply.gate_match.gate];
        if let Some(named) = branches.replied_if(gate.spec.slots[slot].info.name_hash) {
            return work.name(named);
        }
        let leads_there = |kind: u64| self.marked.leads_straight_to(kind, &gate.slots[slot].passing_branches);
        !gate.pairs_by_lineage || branches.share_nearest_ancestor(work, leads_there)
    }
}
