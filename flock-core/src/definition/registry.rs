//! The Rust code that a definition can refer to by name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::agent::behavior::StateNeed;
use crate::agent::callee::{Callee, DeclaredWorkflow};
use crate::agent::component::DynAgentComponent;
use crate::agent::engine::DynEngine;
use crate::agent::tool::{IntoTool, ToolSource};
use crate::agent::workflow::WorkflowAgent;
use crate::data::types::TypeInfo;
use crate::flock::DynFlockComponent;
use crate::{AgentComponent, Ctx, Engine, FlockComponent, FlockType, IntoAgent, Tool, Workflow, WorkflowError};

pub(super) type MakeSignature = Arc<dyn Fn(&Ctx) -> String + Send + Sync>;

/// The types, agents, workflows, tools, engines and components that a [`Definition`](super::Definition) may name.
#[derive(Clone, Default)]
#[must_use]
pub struct Registry {
    pub(super) types: BTreeMap<String, &'static TypeInfo>,
    pub(super) signatures: BTreeMap<String, MakeSignature>,
    pub(super) agents: BTreeMap<String, WorkflowAgent>,
    pub(super) tools: BTreeMap<String, (Tool, Vec<StateNeed>)>,
    /// While a definition is loaded, its copy of the registry also has the files that it names.
    pub(super) workflows: BTreeMap<String, Callee>,
    pub(super) engines: BTreeMap<String, Arc<dyn DynEngine>>,
    pub(super) components: BTreeMap<String, Arc<dyn DynFlockComponent>>,
    pub(super) agent_components: BTreeMap<String, Arc<dyn DynAgentComponent>>,
    /// One error message for each name that was registered twice.
    pub(super) clashes: Vec<String>,
}

impl Registry {
    /// An empty registry. A definition can always name `WorkflowError`.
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
        self.register("signature", type_name, Arc::new(make) as _, |registry| &mut registry.signatures)
    }

    /// Adds an agent, and the types that it consumes, publishes and asks.
    pub fn agent<Kind>(self, agent: impl IntoAgent<Kind>) -> Self {
        let described = WorkflowAgent::of(&agent);
        let consumed = described.spec.gates.iter().flat_map(|gate| gate.slots).map(|slot| slot.info);
        let types = consumed.chain(described.spec.made_types());
        let registry = types.fold(self, Self::with_type);
        registry.register("agent", &agent.into_name(), described, |registry| &mut registry.agents)
    }

    /// Adds a workflow under the name of its struct, and the types of its inputs and outputs.
    pub fn workflow<W: Workflow>(self, _workflow: W) -> Self {
        self.with_workflow(DeclaredWorkflow::of::<W>())
    }

    /// Adds a `#[flock_tool]`. A workflow is added as by [`workflow`](Self::workflow).
    pub fn tool<T: IntoTool<Kind>, Kind>(self, _tool: T) -> Self {
        let (tool, states) = match T::SOURCE {
            ToolSource::Function(make) => make(),
            ToolSource::Workflow(workflow) => return self.with_workflow(workflow),
        };
        let name = tool.name().to_owned();
        self.register("tool", &name, (tool, states), |registry| &mut registry.tools)
    }

    /// Adds an engine, for an agent's `engine`.
    pub fn engine(self, name: &str, engine: impl Engine) -> Self {
        self.register("engine", name, Arc::new(engine) as _, |registry| &mut registry.engines)
    }

    /// Adds a component, for the flock's `components`.
    pub fn component(self, name: &str, component: impl FlockComponent) -> Self {
        self.register("component", name, Arc::new(component) as _, |registry| &mut registry.components)
    }

    /// Adds a component, for an agent's `components`.
    pub fn agent_component(self, name: &str, component: impl AgentComponent) -> Self {
        self.register("agent component", name, Arc::new(component) as _, |registry| &mut registry.agent_components)
    }

    fn with_workflow(self, workflow: DeclaredWorkflow) -> Self {
        let types = workflow.spec.inputs.iter().chain(workflow.spec.outputs).copied();
        let registry = types.fold(self, Self::with_type);
        registry.register("workflow", workflow.spec.name, workflow.into(), |registry| &mut registry.workflows)
    }

    fn with_type(self, info: &'static TypeInfo) -> Self {
        let is_known = info.is(WorkflowError::INFO) || self.types.get(info.name).is_some_and(|known| known.is(info));
        if is_known { self } else { self.register("type", info.name, info, |registry| &mut registry.types) }
    }

    /// Adds `part` to the map that `table` selects. `kind` describes it in the message for a name clash.
    fn register<T>(
        mut self,
        kind: &str,
        name: &str,
        part: T,
        table: fn(&mut Self) -> &mut BTreeMap<String, T>,
    ) -> Self {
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
