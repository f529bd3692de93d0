//! One use of a workflow inside another. It has its own copies of that workflow's agents.

use std::sync::Arc;

use super::Agent;
use crate::Visibility;
use crate::data::artifact::EXTERNAL;
use crate::data::lineage::WorkflowId;
use crate::spec::{Tenancy, VisibilitySpec, WorkflowSpec};

/// What the copies of one use have in common.
pub(crate) struct InnerWorkflow {
    pub(crate) id: WorkflowId,
    pub(crate) spec: &'static WorkflowSpec,
    /// What their names begin with, such as `Parent/`.
    pub(crate) prefix: String,
    /// 1 for a workflow that the flock's own agents use.
    pub(crate) depth: usize,
    /// The names that they have in the workflow itself, fallbacks included.
    local_names: Vec<Arc<str>>,
    pub(crate) delegated: Rights,
}

/// What an agent may read.
#[derive(Clone)]
pub(crate) struct Rights {
    /// The agents in whose names it may read, beside its own.
    pub(crate) delegators: Vec<Arc<str>>,
    pub(crate) labels: Vec<&'static str>,
    pub(crate) tenancy: Tenancy,
}

impl Rights {
    const NONE: Self = Self { delegators: Vec::new(), labels: Vec::new(), tenancy: Tenancy::None };

    /// Those that the agent declares, with those that its caller has delegated.
    pub(crate) fn of(agent: &Agent) -> Self {
        let mut rights = agent.behavior.within.as_ref().map_or(Self::NONE, |workflow| workflow.delegated.clone());
        rights.labels.extend(agent.declared.labels);
        if !matches!(agent.declared.tenancy, Tenancy::None) {
            rights.tenancy = agent.declared.tenancy;
        }
        rights
    }
}

impl InnerWorkflow {
    /// Puts `agents`, which are those of the workflow `spec`, under `prefix`.
    pub(crate) fn adopt(
        spec: &'static WorkflowSpec,
        prefix: String,
        caller: &Agent,
        agents: &mut [Agent],
    ) -> Arc<Self> {
        let mut delegated = Rights::NONE;
        if caller.declared.delegates {
            delegated = Rights::of(caller);
            delegated.delegators.push(caller.name.clone());
        }
        let local_names = agents.iter().flat_map(Agent::with_backup).map(|agent| agent.name.clone()).collect();
        let depth = caller.behavior.within.as_ref().map_or(1, |outer| outer.depth + 1);
        let id = WorkflowId::of_prefix(&prefix);
        let workflow = Arc::new(Self { id, spec, prefix, depth, local_names, delegated });
        for agent in agents {
            agent.edit_with_backup(|agent| {
                agent.name = format!("{}{}", workflow.prefix, agent.name).into();
                agent.behavior.within = Some(workflow.clone());
            });
        }
        workflow
    }

    /// Whether `agent` is one of its agents, or further inside.
    pub(crate) fn contains(&self, agent: &Agent) -> bool {
        agent.behavior.within.is_some() && agent.name.starts_with(&self.prefix)
    }

    /// The name by which the workflow's own code knows one of its agents. To that code, its caller is outside.
    pub(crate) fn local_name<'a>(&self, name: &'a str) -> &'a str {
        name.strip_prefix(&self.prefix).unwrap_or(EXTERNAL)
    }

    /// The name in the flock for a name in the workflow's own code. One that is no agent of it stays as it is.
    pub(crate) fn full_name(&self, name: &str) -> String {
        // A `Private(..)` may name an agent further in, as `parent/inner`.
        let is_start =
            |local: &str| name.strip_prefix(local).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_agent = self.local_names.iter().any(|local| is_start(local));
        if is_agent { format!("{}{name}", self.prefix) } else { name.to_owned() }
    }

    /// A visibility that the workflow declares, for this copy of its agents.
    pub(crate) fn visibility(&self, declared: VisibilitySpec) -> Visibility {
        match declared {
            VisibilitySpec::Private(names) => Visibility::private(names.iter().map(|name| self.full_name(name))),
            VisibilitySpec::After(delay, then) => Visibility::after(delay, self.visibility(*then)),
            other => other.into(),
        }
    }
}
