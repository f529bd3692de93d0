//! Keeps the agents of each inner workflow apart in the plan. No artifact passes from one workflow to another.

use std::ops::Range;

use super::lineage::BranchPlan;
use super::{AgentId, Plan};
use crate::data::lineage::WorkflowId;
use crate::spec::{AgentSpec, WorkflowSpec};

/// The agents of one workflow, which are adjacent among those of the flock.
pub(crate) struct WorkflowAgents<'a> {
    pub(crate) id: WorkflowId,
    /// What their names begin with. It is empty for the outermost workflow.
    pub(crate) prefix: &'a str,
    pub(crate) agents: Range<AgentId>,
    pub(crate) spec: Option<&'a WorkflowSpec>,
}

impl WorkflowAgents<'_> {
    /// An agent under the name by which `from(..)`, `hand_off(..)` and `Private(..)` know it.
    pub(super) fn with_local_name<'a>(&self, spec: &AgentSpec<'a>) -> AgentSpec<'a> {
        AgentSpec { name: spec.name.strip_prefix(self.prefix).unwrap_or(spec.name), ..*spec }
    }
}

impl Plan {
    #[inline]
    pub(super) fn branch_plan(&self, workflow: WorkflowId) -> &BranchPlan {
        match workflow {
            WorkflowId::OUTERMOST => &self.outermost_branches,
            inner => self.inner_branches.get(&inner).unwrap_or(&self.outermost_branches),
        }
    }

    pub(crate) fn has_inner_workflows(&self) -> bool {
        !self.inner_branches.is_empty()
    }

    /// The agents that share a workflow with this one, itself among them.
    pub(super) fn agents_beside(&self, agent: AgentId) -> Range<AgentId> {
        self.agents[agent].workflow_agents.clone()
    }
}
