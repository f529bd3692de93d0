//! Finds the agents that a user means by an agent of the program, which the flock may have several times or not at all.

use std::any::TypeId;
use std::sync::Arc;

use super::Runtime;
use crate::agent::Agent;
use crate::agent::registered::RegisteredAgent;

impl Runtime {
    /// The flock's own copy of `agent`, which may have been given another engine, or else a new one. A new one cannot
    /// call a workflow, since the board lacks the agents of that.
    pub(crate) fn resolve_to_invoke(&self, agent: Agent) -> Arc<RegisteredAgent> {
        self.own_copy(&agent).unwrap_or_else(|| {
            let (mut agent, _) = self.set_up(agent);
            agent.edit_with_backup(|agent| agent.behavior.inner_workflows.clear());
            Arc::new(RegisteredAgent::new(agent, &self.services.resources))
        })
    }

    /// Likewise, but a new one brings its inner agents along for a sandbox.
    pub(crate) fn resolve_to_evaluate(&self, agent: Agent) -> Arc<RegisteredAgent> {
        self.own_copy(&agent).unwrap_or_else(|| {
            let register = |agent| RegisteredAgent::new(agent, &self.services.resources);
            let (agent, inner) = self.set_up(agent);
            let own_inner_agents = inner.into_iter().map(|inner| Arc::new(register(inner))).collect();
            Arc::new(RegisteredAgent { own_inner_agents, ..register(agent) })
        })
    }

    fn own_copy(&self, agent: &Agent) -> Option<Arc<RegisteredAgent>> {
        self.agent(&agent.name).filter(|known| known.type_id == agent.type_id).cloned()
    }

    fn set_up(&self, agent: Agent) -> (Agent, Vec<Agent>) {
        let Some(setup) = &self.settings.outsider_setup else { return (agent, Vec::new()) };
        let mut agents = setup(agent);
        (agents.remove(0), agents)
    }

    /// The agents of the workflows that `caller` uses, at any depth. Those of one workflow are adjacent.
    pub(crate) fn agents_under(&self, caller: &RegisteredAgent) -> Vec<Arc<RegisteredAgent>> {
        let workflows: Vec<_> = caller.with_backup().flat_map(|agent| &agent.behavior.inner_workflows).collect();
        if workflows.is_empty() || !caller.own_inner_agents.is_empty() {
            return caller.own_inner_agents.clone();
        }
        let is_under = |agent: &RegisteredAgent| workflows.iter().any(|it| agent.name().starts_with(&it.prefix));
        self.agents.iter().filter(|agent| agent.is_inner() && is_under(agent)).cloned().collect()
    }

    /// The agent whose runs call the workflow of this one. `None` unless that is an inner agent.
    pub(crate) fn caller_of(&self, agent: &str) -> Option<&Arc<RegisteredAgent>> {
        let path = &self.agent(agent)?.enclosing_workflow()?.prefix;
        // The names of a fallback and of the workflow may follow the caller's.
        path.rmatch_indices('/').find_map(|(end, _)| self.agent(&path[..end]))
    }

    /// The copies that inner workflows have of the agent of this name and type. A name alone has none.
    pub(crate) fn copies_of(&self, name: &str, type_id: Option<TypeId>) -> impl Iterator<Item = &Arc<RegisteredAgent>> {
        let inner = self.agents[self.outer_agents().len()..].iter();
        inner.filter(move |agent| Some(agent.type_id) == type_id && agent.local_name_of(agent.name()) == name)
    }
}
