//! An agent as a running flock holds it.

use std::any::TypeId;
use std::sync::Arc;

use super::behavior::Behavior;
use super::services::Resources;
use crate::agent::Agent;
use crate::agent::component::DynAgentComponent;
use crate::agent::engine::DynEngine;
use crate::agent::semantic::lacks_embedder;
use crate::base::clock::Time;
use crate::data::artifact::Metadata;
use crate::spec::{AgentSpec, OutputSpec, Topic, VisibilitySpec};
use crate::{Contract, Tool, Visibility};

/// Aligned, so that the count of its `Arc`, which every run changes, has a cache line to itself.
#[repr(align(128))]
pub(crate) struct RegisteredAgent {
    pub(crate) name: Arc<str>,
    /// Of the type that `#[agent]` describes it with.
    pub(crate) type_id: TypeId,
    pub(crate) declared: &'static AgentSpec<'static>,
    pub(crate) behavior: Behavior,
    pub(crate) contract: Contract,
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    /// What `hand_off(.., by = model)` asks: its engine, also while a test stands in for that.
    pub(crate) chooser: Option<Arc<dyn DynEngine>>,
    /// The flock's, and then its own.
    pub(crate) components: Vec<Arc<dyn DynAgentComponent>>,
    /// A fn that needs nothing around it, and so takes the short way.
    pub(crate) is_bare: bool,
    /// By output, where they are the same for every run that has read only what is public.
    pub(crate) fixed_metadata: Vec<Option<Option<Arc<Metadata>>>>,
}

impl RegisteredAgent {
    pub(crate) fn new(agent: Agent, resources: &Resources) -> Self {
        let behavior = &agent.behavior;
        let shared = if agent.declared.threshold.is_some() { &resources.decision_model } else { &resources.engine };
        let chooser = behavior.engine.as_ref().or(shared.as_ref()).or(behavior.fallback_engine.as_ref()).cloned();
        let engine = behavior.stand_in.clone().or_else(|| chooser.clone());
        let fixed = |output: &OutputSpec| {
            let varies = matches!(output.visibility, VisibilitySpec::After(..));
            (!varies).then(|| metadata(output, None, Time::default(), &Visibility::Public))
        };
        let fixed_metadata = agent.declared.outputs.iter().map(fixed).collect();
        let components: Vec<_> = resources.agent_components.iter().chain(&behavior.components).cloned().collect();
        let is_bare = !agent.behavior.uses_engine()
            && components.is_empty()
            && !resources.budgets.limits_anything()
            && (agent.declared.retries, agent.declared.timeout) == (0, None)
            && (behavior.best_of.is_none() && behavior.picker.is_none() && behavior.topics.is_empty())
            && agent.declared.threshold.is_none()
            && !agent.declared.awaits_answers();
        let contract = Contract::of(&agent);
        let Agent { name, type_id, declared, behavior } = agent;
        Self { name, type_id, declared, behavior, contract, engine, chooser, components, is_bare, fixed_metadata }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The description under the name that this copy has.
    pub(crate) fn spec(&self) -> AgentSpec<'_> {
        AgentSpec { name: &self.name, ..*self.declared }
    }

    pub(crate) fn metadata(
        &self,
        output: usize,
        tenant: Option<&str>,
        now: Time,
        inherited: &Visibility,
    ) -> Option<Arc<Metadata>> {
        match &self.fixed_metadata[output] {
            Some(fixed) if *inherited == Visibility::Public => fixed.clone(),
            _ => metadata(&self.declared.outputs[output], tenant, now, inherited),
        }
    }

    /// Why this agent cannot run in a flock that has these resources.
    pub(crate) fn unmet_needs(&self, resources: &Resources) -> Vec<String> {
        let (name, behavior, mut needs) = (self.name(), &self.behavior, Vec::new());
        for state in behavior.states.iter().filter(|state| !resources.states.contains_key(&state.type_id)) {
            let state = state.name;
            needs.push(format!("the agent `{name}` takes `State<{state}>`: give the builder one with `.state(..)`"));
        }
        for (server, _) in behavior.servers.iter().filter(|(server, _)| !resources.servers.contains_key(*server)) {
            needs.push(format!("the agent `{name}` uses `mcp({server:?})`: give the builder `.mcp({server:?}, ..)`"));
        }
        for (at, tool) in behavior.tools.iter().map(Tool::name).enumerate() {
            if behavior.tools[..at].iter().any(|earlier| earlier.name() == tool) {
                needs.push(format!("the agent `{name}` has two tools named `{tool}`: rename one with `name = \"..\"`"));
            }
        }
        let calendar = self.declared.schedule.map(|schedule| crate::spec::calendar::Calendar::new(schedule.when));
        needs.extend(
            calendar.and_then(Result::err).map(|error| format!("the schedule of `{name}` is invalid: {error}")),
        );
        let needs_engine = behavior.body.is_none() || self.contract.model().is_some() || self.contract.has_tools();
        if (needs_engine && self.engine.is_none()) || (behavior.hands_off_by_model() && self.chooser.is_none()) {
            needs.push(self.lacks_engine());
        }
        if resources.embeddings.is_none() && behavior.context.as_ref().is_some_and(|it| it.needs_embedder()) {
            needs.push(lacks_embedder(&format!("the context of `{name}`")));
        }
        needs
    }

    pub(crate) fn lacks_engine(&self) -> String {
        let (what, example) = match self.declared.threshold {
            Some(_) => ("a decision model", "decision_model(Llm::new(\"jev/jev-latest\"))"),
            None => ("an engine", "engine(Llm::from_env())"),
        };
        format!("the agent `{}` needs {what}: give the builder one, such as `.{example}`", self.name())
    }
}

/// A release never lifts the `tenant` of a `per_tenant` run.
fn metadata(output: &OutputSpec, tenant: Option<&str>, now: Time, inherited: &Visibility) -> Option<Arc<Metadata>> {
    let parts = tenant.map(Visibility::tenant).into_iter().chain([output.visibility.into()]);
    let metadata = Metadata {
        visibility: Visibility::All(parts.collect()).resolve(now, inherited),
        tags: output.tags.iter().map(|&tag| tag.to_owned()).collect(),
        topic: if let Topic::Fixed(topic) = output.topic { topic.map(str::to_owned) } else { None },
        ..Metadata::default()
    };
    metadata.shared()
}
