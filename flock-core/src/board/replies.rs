//! Restricts the partners of a reply to those that belong to the artifact that it names.
//!
//! A reply's *target* for a slot is the artifact that it names, if the slot takes that type. Otherwise it is the
//! reply's nearest ancestor that leads to the slot. A partner in that slot must be the target, or descend from it.

use super::ambiguity::{descends_from, is_publish};
use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Board, Input, Plan};
use crate::data::lineage::Branches;

impl<T: ArtifactRef> Board<T> {
    /// The check for a partner search from `input`: whether a held input may join one that is already chosen, where
    /// either may be a reply.
    pub(super) fn reply_check(&self, input: &Input<T>) -> impl Fn(Option<HeldKey>, HeldKey) -> bool {
        move |chosen, new| {
            let chosen = chosen.map_or(input, |key| &self.held[key].input);
            let new = &self.held[new].input;
            self.plan.reply_allows(chosen, new) && self.plan.reply_allows(new, chosen)
        }
    }
}

impl Plan {
    /// Whether the target of `reply` allows `other` as a partner. True if `reply` is no reply.
    pub(super) fn reply_allows<T: ArtifactRef>(&self, reply: &Input<T>, other: &Input<T>) -> bool {
        self.descends_from_reply_target(reply, other.gate_match.slot, &other.artifact.lineage().branches)
            || descends_from(&reply.artifact, &other.artifact)
    }

    /// Whether `work` descends from the reply's target for this slot. True if there is no target, or `reply` is no
    /// reply.
    pub(super) fn descends_from_reply_target<T: ArtifactRef>(
        &self,
        reply: &Input<T>,
        slot: usize,
        work: &Branches,
    ) -> bool {
        let branches = &reply.artifact.lineage().branches;
        if !branches.belong_to_reply() || !is_publish(&reply.artifact) {
            return true;
        }
        let gate = &self.gates[reply.gate_match.gate];
        if let Some(named) = branches.replied_to_of_kind(gate.spec.slots[slot].info.name_hash) {
            return work.contains_artifact(named);
        }
        let leads_there = |kind: u64| {
            self.branch_plan(self.agents[gate.agent].workflow)
                .leads_straight_to(kind, &gate.slots[slot].passing_branches)
        };
        !gate.pairs_by_lineage || branches.share_nearest_ancestor(work, leads_there)
    }
}
