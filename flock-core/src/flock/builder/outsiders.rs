//! Keeps what the builder was given for agents by their type, for those that are invoked or evaluated without being in
//! the flock. The flock may have such an agent in an inner workflow, or one of the agents under it.

use super::{AgentSelector, FlockBuilder};
use crate::agent::Agent;

/// A path names one agent of the flock, and so does a name that an agent of another type has there.
fn applying_to<T: Clone>(agent: &Agent, given: &[(AgentSelector, T)]) -> Vec<(AgentSelector, T)> {
    let applies = |selector: &AgentSelector| match selector.type_id {
        Some(type_id) if selector.name == agent.name => type_id == agent.type_id,
        Some(_) => has_callees(agent),
        None => false,
    };
    given.iter().filter(|(selector, _)| applies(selector)).cloned().collect()
}

fn has_callees(agent: &Agent) -> bool {
    agent.with_backup().any(|agent| !agent.behavior.callees.is_empty())
}

impl<W> FlockBuilder<W> {
    pub(super) fn outsider_setup(&self) -> impl Fn(Agent) -> Vec<Agent> + Send + Sync + 'static {
        let given = (self.agent_engines.clone(), self.replacements.clone(), self.lessons.clone());
        move |agent| {
            let agent_engines = applying_to(&agent, &given.0);
            let replacements = applying_to(&agent, &given.1);
            let lessons = applying_to(&agent, &given.2);
            if agent_engines.is_empty() && replacements.is_empty() && lessons.is_empty() && !has_callees(&agent) {
                return vec![agent];
            }
            let mut builder: FlockBuilder =
                FlockBuilder { agent_engines, replacements, lessons, ..FlockBuilder::new(vec![agent], None) };
            // Their problems are about selectors that find nothing here, which is to be expected.
            builder.assign_engines();
            builder.assign_lessons();
            builder.agents
        }
    }
}
