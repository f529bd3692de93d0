//! Gives a builder its own copies of the agents of each inner workflow, and finds them again by name.

use std::any::TypeId;
use std::collections::HashSet;
use std::sync::Arc;

use super::FlockBuilder;
use crate::AgentName;
use crate::agent::Agent;
use crate::agent::behavior::Behavior;
use crate::agent::inner_workflow::InnerWorkflow;
use crate::spec::MAX_NESTING;

/// docs/composition.md states it.
const MAX_INNER_AGENTS: usize = 10_000;

/// The agents that a method of the builder was given.
#[derive(Clone)]
pub(crate) struct AgentSelector {
    pub(crate) name: Arc<str>,
    /// Set unless it was given only a name. It then also means each copy of that agent in an inner workflow.
    pub(crate) type_id: Option<TypeId>,
}

impl AgentSelector {
    pub(crate) fn of<Kind>(agent: impl AgentName<Kind>) -> Self {
        Self { type_id: agent.agent_type(), name: agent.agent_name() }
    }

    pub(crate) fn named(name: Arc<str>) -> Self {
        Self { name, type_id: None }
    }

    pub(crate) fn selects(&self, agent: &Agent) -> bool {
        let is_copy = |workflow: &Arc<InnerWorkflow>| {
            self.type_id == Some(agent.type_id) && *workflow.local_name(&agent.name) == *self.name
        };
        agent.name == self.name || agent.behavior.within.as_ref().is_some_and(is_copy)
    }

    /// The inner workflows of the agents that it selects.
    fn workflows_in(&self, agents: &[Agent]) -> Vec<Arc<InnerWorkflow>> {
        let callers = agents.iter().flat_map(Agent::with_backup).filter(|agent| self.selects(agent));
        callers.flat_map(|caller| caller.behavior.inner_workflows.clone()).collect()
    }

    /// Whether `inner` is under one of those that it selects among `agents`, at any depth.
    pub(crate) fn selects_caller_of(&self, inner: &Agent, agents: &[Agent]) -> bool {
        self.workflows_in(agents).iter().any(|workflow| workflow.contains(inner))
    }

    /// Calls `edit` on each agent and fallback that it selects. Returns whether there was any.
    pub(super) fn edit(&self, agents: &mut [Agent], mut edit: impl FnMut(&mut Behavior)) -> bool {
        let mut is_known = false;
        for agent in agents {
            agent.edit_with_backup(|agent| {
                if self.selects(agent) {
                    is_known = true;
                    edit(&mut agent.behavior);
                }
            });
        }
        is_known
    }
}

impl<W> FlockBuilder<W> {
    /// Appends the agents of the inner workflows, level by level, and returns the problems. It may be repeated.
    pub(crate) fn add_inner_agents(&mut self) -> Vec<String> {
        self.agents.sort_by_key(|agent| agent.behavior.within.is_some());
        let max_agents = self.outer_agents().count() + MAX_INNER_AGENTS;
        let mut position = 0;
        while let Some(agent) = self.agents.get(position) {
            let name = &agent.name;
            if agent.behavior.within.as_ref().is_some_and(|workflow| workflow.depth > MAX_NESTING) {
                return vec![format!("`{name}` is in a workflow that is nested more than {MAX_NESTING} deep")];
            }
            if self.agents.len() > max_agents {
                return vec![format!("the inner workflows have more than {MAX_INNER_AGENTS} agents in all")];
            }
            let inner = self.copy_agents_called_by(position);
            self.agents.extend(inner);
            position += 1;
        }
        self.clashing_names()
    }

    fn copy_agents_called_by(&mut self, position: usize) -> Vec<Agent> {
        let first_name = self.agents[position].name.clone();
        let replacements = &self.replacements;
        let mut copies = Vec::new();
        self.agents[position].edit_with_backup(|caller| {
            let is_replaced = replacements.iter().any(|(selector, _)| selector.selects(caller));
            if is_replaced || !caller.behavior.inner_workflows.is_empty() {
                return;
            }
            let backup = (caller.name != first_name).then_some(caller.declared.name);
            let mut workflows = Vec::new();
            for callee in &caller.behavior.callees {
                let prefix = callee.workflow.prefix(&first_name, backup, callee.is_body);
                let mut agents = (callee.agents)();
                workflows.push(InnerWorkflow::adopt(callee.workflow, prefix, caller, &mut agents));
                copies.extend(agents);
            }
            caller.behavior.inner_workflows = workflows;
        });
        copies
    }

    /// The wiring checks compare only the names within one workflow.
    fn clashing_names(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut prefixes = HashSet::new();
        for workflow in self.agents.iter().flat_map(Agent::with_backup).flat_map(|it| &it.behavior.inner_workflows) {
            if !prefixes.insert(&workflow.prefix) {
                problems.push(format!("two inner workflows would have the path `{}`: rename one", workflow.prefix));
            }
        }
        let mut names = HashSet::new();
        for agent in &self.agents {
            if !names.insert(&agent.name) && agent.behavior.within.is_some() && problems.is_empty() {
                problems.push(format!("an inner agent is named `{}`, as another agent is: rename one", agent.name));
            }
        }
        problems
    }
}

/// Gives `edit` each agent and fallback under `caller`, at any depth, with the length of that caller's path.
pub(super) fn edit_agents_under(agents: &mut [Agent], caller: &AgentSelector, mut edit: impl FnMut(&mut Agent, usize)) {
    for workflow in caller.workflows_in(agents) {
        for agent in agents.iter_mut().filter(|agent| workflow.contains(agent)) {
            agent.edit_with_backup(|agent| edit(agent, workflow.prefix.len()));
        }
    }
}
