//! The parts of a flock that are code, by name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::agent::behavior::StateNeed;
use crate::agent::component::DynAgentComponent;
use crate::agent::engine::DynEngine;
use crate::agent::tool::{DeclaredTool, IntoTool};
use crate::agent::workflow::WorkflowAgent;
use crate::data::types::TypeInfo;
use crate::flock::DynFlockComponent;
use crate::{AgentComponent, Ctx, Engine, FlockComponent, FlockType, IntoAgent, Tool, WorkflowError};

pub(super) type MakeSignature = Arc<dyn Fn(&Ctx) -> String + Send + Sync>;

/// The types, agents, tools, engines and components that a [`Definition`](super::Definition) may name.
#[derive(Clone, Default)]
#[must_use]
pub struct Registry {
    pub(super) types: BTreeMap<String, &'static TypeInfo>,
    pub(super) signatures: BTreeMap<String, MakeSignature>,
    pub(super) agents: BTreeMap<String, WorkflowAgent>,
    pub(super) tools: BTreeMap<String, (Tool, Vec<StateNeed>)>,
    pub(super) engines: BTreeMap<String, Arc<dyn DynEngine>>,
    pub(super) components: BTreeMap<String, Arc<dyn DynFlockComponent>>,
    pub(super) agent_components: BTreeMap<String, Arc<dyn DynAgentComponent>>,
    /// What was registered under a name that was taken.
    pub(super) clashes: Vec<String>,
}

impl Registry {
    /// Knows no name but `WorkflowError`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type, under the name that it is stored by.
    pub fn flock_type<T: FlockType>(self) -> Self {
        self.with_type(T::INFO)
    }

    /// Adds a type whose signature `make` gives anew for each run that is to publish one. Other agents take it as any
    /// JSON object.
    pub fn signature_for_each_run(
        self,
        type_name: &str,
        make: impl Fn(&Ctx) -> String + Send + Sync + 'static,
    ) -> Self {
        self.with("signature", type_name, Arc::new(make) as _, |it| &mut it.signatures)
    }

    /// Adds an agent, and the types that it consumes and publishes.
    pub fn agent<Kind>(self, agent: impl IntoAgent<Kind>) -> Self {
        let member = WorkflowAgent::of(&agent);
        let consumed = member.spec.gates.iter().flat_map(|gate| gate.slots).map(|slot| slot.info);
        let types = consumed.chain(member.spec.outputs.iter().map(|output| output.info));
        types.fold(self, Self::with_type).with("agent", &agent.into_name(), member, |it| &mut it.agents)
    }

    /// Adds a `#[flock_tool]`.
    pub fn tool<T: IntoTool<Kind>, Kind>(self, _tool: T) -> Self {
        let (tool, states) = T::Declared::tool();
        self.with("tool", tool.clone().name(), (tool, states), |it| &mut it.tools)
    }

    /// Adds an engine, for an agent's `engine`.
    pub fn engine(self, name: &str, engine: impl Engine) -> Self {
        self.with("engine", name, Arc::new(engine) as _, |it| &mut it.engines)
    }

    /// Adds a component, for the flock's `components`.
    pub fn component(self, name: &str, component: impl FlockComponent) -> Self {
        self.with("component", name, Arc::new(component) as _, |it| &mut it.components)
    }

    /// Adds a component, for an agent's `components`.
    pub fn agent_component(self, name: &str, component: impl AgentComponent) -> Self {
        self.with("agent component", name, Arc::new(component) as _, |it| &mut it.agent_components)
    }

    fn with_type(self, info: &'static TypeInfo) -> Self {
        let is_known = info.is(WorkflowError::INFO) || self.types.get(info.name).is_some_and(|known| known.is(info));
        if is_known { self } else { self.with("type", info.name, info, |it| &mut it.types) }
    }

    fn with<T>(mut self, kind: &str, name: &str, part: T, table: fn(&mut Self) -> &mut BTreeMap<String, T>) -> Self {
        if table(&mut self).insert(name.to_owned(), part).is_some() {
            self.clashes.push(format!("the registry has more than one {kind} named `{name}`"));
        }
        self
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Registry");
        fields.field("types", &self.types.keys()).field("agents", &self.agents.keys()).finish_non_exhaustive()
    }
}
