//! Says which failed runs have left a firing with less than it would have had.

use super::lineage::{Side, SideRole};
use super::plan::Dependency;
use super::{AgentId, GateId, Plan};
use crate::FailureKind;
use crate::data::lineage::{Branch, Branches, EXTERNAL_PRODUCER, Lineage};
use crate::data::record::RunRecord;

impl Plan {
    /// Whether the outputs of the `failed` run of `agent` might have become inputs of a `run` at `gate`.
    pub(crate) fn misses(&self, gate: GateId, run: &Lineage, agent: AgentId, failed: &RunRecord) -> bool {
        let (planned, upstream) = (&self.gates[gate], &self.agents[agent]);
        // The gate's own `where` has panicked on an input.
        let is_own_fault = agent == planned.agent
            && upstream.gates.start + usize::from(failed.gate) == gate
            && (planned.has_collector || planned.has_choice)
            && failed.failure().is_some_and(|failure| failure.kind() == FailureKind::Predicate);
        let leads_here = is_own_fault
            || upstream.feeds.iter().any(|feed| feed.gate == gate && feed.dependency != Dependency::ThroughFailure)
            || upstream.feeds_choices.iter().any(|feed| feed.gate == gate && !feed.is_through_failure);
        let [own, theirs] = [run, &failed.lineage].map(|lineage| Side::new(&lineage.branches, SideRole::Descendant));
        leads_here && failed.lineage.cascade == run.cascade && (planned.awaits_every_branch || own.may_pair(theirs))
    }
}

/// The position, from 0, of the last item of a fan-out that `own` descends from and `other` does not.
pub(crate) fn item_index_beyond(own: &Branches, other: &Branches) -> Option<usize> {
    let is_own_item = |branch: &&Branch| {
        branch.producer != EXTERNAL_PRODUCER
            && branch.order > 0
            && matches!(branch.items(), &[item] if !other.contains_artifact(item))
    };
    own.0.iter().rfind(is_own_item).map(|branch| branch.order as usize - 1)
}
