//! An agent as a running flock holds it.

use std::sync::Arc;

use crate::agent::Agent;
use crate::agent::spec::{OutputSpec, VisibilitySpec};
use crate::artifact::Markings;
use crate::clock::Time;
use crate::engine::DynEngine;
use crate::{AnyArtifact, Contract, Visibility};

/// Aligned, so that the count of its `Arc`, which every run changes, has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Member {
    pub(crate) agent: Agent,
    pub(crate) contract: Contract,
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    /// By output, where they are the same for every run that has no tenant.
    fixed_markings: Vec<Option<Option<Arc<Markings>>>>,
}

impl Member {
    pub(crate) fn new(agent: Agent, flock_engine: Option<&Arc<dyn DynEngine>>) -> Self {
        let behavior = &agent.behavior;
        let engine = behavior.engine.as_ref().or(flock_engine).or(behavior.fallback_engine.as_ref()).cloned();
        let fixed = |output: &OutputSpec| {
            let varies = matches!(output.visibility, VisibilitySpec::After(..) | VisibilitySpec::Inherit);
            (!varies).then(|| markings(output, None, Time::default(), &[]))
        };
        let fixed_markings = agent.declared.outputs.iter().map(fixed).collect();
        Self { contract: Contract::of(&agent), agent, engine, fixed_markings }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.agent.name
    }

    pub(super) fn markings(
        &self,
        output: usize,
        tenant: Option<&str>,
        now: Time,
        inputs: &[AnyArtifact],
    ) -> Option<Arc<Markings>> {
        match &self.fixed_markings[output] {
            Some(fixed) if tenant.is_none() => fixed.clone(),
            _ => markings(&self.agent.declared.outputs[output], tenant, now, inputs),
        }
    }

    /// Why this agent cannot run in a flock that has these states.
    pub(crate) fn unmet_needs(&self, states: &super::States) -> Vec<String> {
        let (name, behavior) = (self.name(), &self.agent.behavior);
        let missing = behavior.states.iter().filter(|(type_id, _)| !states.contains_key(type_id));
        let mut needs: Vec<_> = missing
            .map(|(_, state)| {
                format!("the agent `{name}` takes `State<{state}>`: give the builder one with `.state(..)`")
            })
            .collect();
        if self.engine.is_none() && (behavior.body.is_none() || self.contract.model().is_some()) {
            needs.push(self.lacks_engine());
        }
        needs
    }

    pub(crate) fn lacks_engine(&self) -> String {
        format!("the agent `{}` needs an engine: give the builder one, such as `.engine(Llm::from_env())`", self.name())
    }
}

fn markings(output: &OutputSpec, tenant: Option<&str>, now: Time, inputs: &[AnyArtifact]) -> Option<Arc<Markings>> {
    let parts = tenant.map(Visibility::tenant).into_iter().chain([output.visibility.into()]);
    let markings = Markings {
        visibility: Visibility::All(parts.collect()).resolve(now, inputs),
        tags: output.tags.iter().map(|&tag| tag.to_owned()).collect(),
        topic: output.topic.map(str::to_owned),
    };
    markings.shared()
}
