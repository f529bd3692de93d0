//! The user's code in an agent: its body, predicates and join keys. `#[agent]` assembles it.
//!
//! Nothing here has a `FlockType` bound, so a type that lacks `#[flock_type]` causes just one error, in the spec.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use smallvec::SmallVec;

use super::callee::Callee;
use super::hand_off::{PickFuture, Picker};
use super::inner_workflow::InnerWorkflow;
use super::teaching::Teaching;
use super::teaching::check::Check;
use super::workflow::WorkflowAgent;
use crate::agent::Agent;
use crate::agent::component::DynAgentComponent;
use crate::agent::context::DynContextProvider;
use crate::agent::engine::{DynEngine, Engine};
use crate::agent::tool::ToolSource;
use crate::data::key::JoinKey;
use crate::data::types::shape::Shape;
use crate::data::types::signature::SyntaxError;
use crate::data::types::{Payload, TypeInfo, Value, Values, typed};
use crate::spec::ApprovalSpec;
use crate::{AgentComponent, AnyArtifact, ApprovalRule, BoxError, ContextProvider, Ctx, Example, Tool};

/// What a fn returned: each value with the position of its type in the agent's outputs.
#[derive(Debug, Default)]
pub struct Returned(pub(crate) SmallVec<[(usize, Box<Payload>); 1]>);

impl Returned {
    /// Adds a value of the agent's `output`-th published type.
    pub fn push<T: Send + Sync + 'static>(&mut self, output: usize, value: T) {
        self.0.push((output, Box::new(value)));
    }
}

/// Calls an agent's fn with the inputs of a run.
pub(crate) type Body = for<'a> fn(&'a Ctx) -> BoxFuture<'a, Result<Returned, BoxError>>;

pub(crate) type Predicate = Box<dyn Fn(&Payload) -> bool + Send + Sync>;
type KeyFn = Box<dyn Fn(&Payload) -> serde_json::Result<JoinKey> + Send + Sync>;
type TextFn = Box<dyn Fn(&Payload) -> String + Send + Sync>;
type ScoreFn = Box<dyn Fn(Vec<Value>) -> Option<f64> + Send + Sync>;

/// Makes the signature of an output for one run.
pub(crate) type MakeShape = Arc<dyn Fn(&Ctx) -> Result<Shape, SyntaxError> + Send + Sync>;

/// A `where` on one slot. `gate` is a position among the agent's own gates.
pub(crate) struct SlotFilter {
    pub(crate) gate: usize,
    pub(crate) slot: usize,
    /// The predicate as the user wrote it, for `explain`.
    pub(crate) source: &'static str,
    pub(crate) passes: Predicate,
}

/// Extracts the join key from the artifacts of one slot. `gate` is a position among the agent's own gates.
pub(crate) struct KeyExtractor {
    pub(crate) gate: usize,
    pub(crate) slot: usize,
    pub(crate) extract: KeyFn,
}

/// `best_of`: how many candidate outputs a run makes, and which of them it keeps.
pub(crate) struct BestOf {
    pub(crate) candidates: usize,
    pub(crate) ranking: Ranking,
}

pub(crate) enum Ranking {
    Score(ScoreFn),
    /// The commonest candidate wins.
    Vote,
}

/// The `T` of a `State<T>` that a fn takes.
#[derive(Clone, Copy, Debug)]
pub struct StateNeed {
    pub(crate) type_id: TypeId,
    pub(crate) name: &'static str,
}

/// Describes a `State<T>` parameter.
pub fn state_need<T: 'static>() -> StateNeed {
    StateNeed { type_id: TypeId::of::<T>(), name: type_name::<T>() }
}

/// The parts of an agent that are code.
#[derive(Default)]
pub struct Behavior {
    /// The output types whose signature is made for each run, each with the closure that makes it.
    pub(crate) signatures: Vec<(&'static TypeInfo, MakeShape)>,
    /// `None` for a unit struct, which an engine runs.
    pub(crate) body: Option<Body>,
    pub(crate) takes_ctx: bool,
    /// One for each distinct workflow of `workflow = ..`, `calls(..)` and `tools(..)`.
    pub(crate) callees: Vec<Callee>,
    pub(crate) states: Vec<StateNeed>,
    pub(crate) filters: Vec<SlotFilter>,
    pub(crate) keys: Vec<KeyExtractor>,
    /// Each `where` of `publishes(..)`, with the position of its output.
    pub(crate) output_filters: Vec<(usize, Predicate)>,
    pub(crate) checks: Vec<Check>,
    /// What the agent starts with. Once it is registered, its contract has the examples.
    pub(crate) teaching: Teaching,
    /// Each `semantic_field`, with the position of its gate.
    pub(crate) semantic_fields: Vec<(usize, TextFn)>,
    /// Each `topic` closure, with the position of its output.
    pub(crate) topics: Vec<(usize, TextFn)>,
    pub(crate) picker: Option<Picker>,
    /// Set by the builder: the flock's copy of each of the agent's callees.
    pub(crate) inner_workflows: Vec<Arc<InnerWorkflow>>,
    /// Set by the builder, for an agent of an inner workflow.
    pub(crate) within: Option<Arc<InnerWorkflow>>,
    /// For an inner agent: the engine that `engine_for` has given its caller, in place of the flock's. It comes with
    /// the length of that caller's path.
    pub(crate) callers_engine: Option<(usize, Arc<dyn DynEngine>)>,
    pub(crate) best_of: Option<BestOf>,
    /// The agent of `fallback = ..`.
    pub(crate) backup: Option<Box<Agent>>,
    /// The engine with which a test has replaced the agent's body or engine.
    pub(crate) test_engine: Option<Arc<dyn DynEngine>>,
    pub(crate) engine: Option<Arc<dyn DynEngine>>,
    /// The engine for `model = ..`, used if neither the agent nor the flock has one.
    pub(crate) fallback_engine: Option<Arc<dyn DynEngine>>,
    /// The engine for `escalate = ..`, used if the flock has no `escalation_model`.
    pub(crate) escalation_engine: Option<Arc<dyn DynEngine>>,
    pub(crate) context: Option<Arc<dyn DynContextProvider>>,
    pub(crate) tools: Vec<Tool>,
    /// The names of the builder's skills that the agent may use.
    pub(crate) skills: &'static [&'static str],
    /// Each MCP server, with the names of the tools that the agent may use. An empty list allows all.
    pub(crate) servers: Vec<(&'static str, &'static [&'static str])>,
    /// Each `approve(..)`: the server, the names of its tools, and how their calls wait.
    pub(crate) server_approvals: Vec<(&'static str, &'static [&'static str], ApprovalRule)>,
    pub(crate) components: Vec<Arc<dyn DynAgentComponent>>,
    /// The table of a definition that this was made from. It shows what the closures do.
    pub(crate) table: Option<serde_json::Value>,
}

/// The engine for an agent that names a model in a flock that has none. The facade supplies it.
#[derive(Default)]
pub struct ModelEngine(Option<Arc<dyn DynEngine>>);

impl ModelEngine {
    /// Wraps the engine that serves the model.
    pub fn new(engine: impl Engine) -> Self {
        Self(Some(Arc::new(engine)))
    }
}

/// Returns no engine, since core has no model code. The facade shadows this fn with one that does.
pub fn model_engine(_model: &'static str) -> ModelEngine {
    ModelEngine::default()
}

impl Behavior {
    /// Lets a test's `engine` make the outputs, so the agent no longer needs what its own work would use.
    pub(crate) fn replace_with(&mut self, engine: Arc<dyn DynEngine>) {
        self.body = None;
        self.test_engine = Some(engine);
        self.states.clear();
        self.tools.clear();
        self.callees.clear();
        self.skills = &[];
        self.servers.clear();
        self.server_approvals.clear();
    }

    /// Whether its model is offered any tool.
    pub(crate) fn has_tools(&self) -> bool {
        !(self.tools.is_empty() && self.skills.is_empty() && self.servers.is_empty())
    }

    /// Whether the agent declares a tool whose calls may wait for a person.
    pub(crate) fn has_approvals(&self) -> bool {
        !self.server_approvals.is_empty() || self.tools.iter().any(|tool| tool.approval_rule().is_some())
    }

    /// Describes those tools.
    pub(crate) fn approvals(&self) -> impl Iterator<Item = ApprovalSpec> {
        let describe = |tool: &str, server, rule: &ApprovalRule| ApprovalSpec {
            tool: tool.to_owned(),
            server,
            is_conditional: rule.condition.is_some(),
            within: rule.within,
            by: rule.answerers.clone(),
        };
        let own = self.tools.iter().filter_map(move |tool| Some(describe(tool.name(), None, tool.approval_rule()?)));
        let of_servers = self
            .server_approvals
            .iter()
            .flat_map(move |(server, tools, rule)| tools.iter().map(move |tool| describe(tool, Some(*server), rule)));
        own.chain(of_servers)
    }

    /// Whether it has `workflow = ..`.
    pub(crate) fn has_workflow_body(&self) -> bool {
        self.callees.iter().any(|callee| callee.is_body)
    }

    pub(crate) fn uses_engine(&self) -> bool {
        self.body.is_none() || self.takes_ctx || self.hands_off_by_model()
    }

    pub(crate) fn hands_off_by_model(&self) -> bool {
        matches!(self.picker, Some(Picker::Model))
    }

    /// Sets the fn that runs the agent.
    pub fn body(self, body: Body) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Notes that the fn takes `Ctx`, and so may ask an engine.
    pub fn takes_ctx(self) -> Self {
        Self { takes_ctx: true, ..self }
    }

    /// Notes that the fn takes `State<T>`.
    pub fn state<T: 'static>(mut self) -> Self {
        self.states.push(state_need::<T>());
        self
    }

    /// Adds a `where` of `consumes(..)`.
    pub fn filter<T: 'static>(
        mut self,
        gate: usize,
        slot: usize,
        source: &'static str,
        passes: fn(&T) -> bool,
    ) -> Self {
        self.filters.push(SlotFilter { gate, slot, source, passes: Box::new(move |payload| passes(typed(payload))) });
        self
    }

    /// Adds the `by` of a `join` for one of its types.
    pub fn key<T: 'static>(mut self, gate: usize, slot: usize, of: fn(&T) -> serde_json::Result<JoinKey>) -> Self {
        self.keys.push(KeyExtractor { gate, slot, extract: Box::new(move |payload| of(typed(payload))) });
        self
    }

    /// Adds a `where` of `publishes(..)`.
    pub fn output_filter<T: 'static>(mut self, output: usize, passes: fn(&T) -> bool) -> Self {
        self.output_filters.push((output, Box::new(move |payload| passes(typed(payload)))));
        self
    }

    /// Adds a `check` of `publishes(..)`.
    pub fn check<T: 'static>(
        mut self,
        output: usize,
        source: &'static str,
        check: fn(&T, &[AnyArtifact]) -> Result<(), BoxError>,
    ) -> Self {
        self.checks.push(Check {
            output,
            source,
            call: Arc::new(move |payload, inputs| check(typed(payload), inputs)),
        });
        self
    }

    /// Sets `examples = ..`.
    pub fn examples(mut self, make: fn() -> Vec<Example>) -> Self {
        self.teaching.declared = Some(make);
        self
    }

    /// Adds a `semantic_field`.
    pub fn field<T: 'static>(mut self, gate: usize, text: fn(&T) -> String) -> Self {
        self.semantic_fields.push((gate, Box::new(move |payload| text(typed(payload)))));
        self
    }

    /// Adds the closure of a `topic`.
    pub fn topic<T: 'static>(mut self, output: usize, topic: fn(&T) -> String) -> Self {
        self.topics.push((output, Box::new(move |payload| topic(typed(payload)))));
        self
    }

    /// Sets the fn of a `hand_off`.
    pub fn hand_off<T: 'static>(self, pick: for<'a> fn(&'a T, &'a Ctx) -> PickFuture<'a>) -> Self {
        Self { picker: Some(Picker::Function(Box::new(move |payload, ctx| pick(typed(payload), ctx)))), ..self }
    }

    /// Sets `hand_off(.., by = model)`.
    pub fn hand_off_by_model(self) -> Self {
        Self { picker: Some(Picker::Model), ..self }
    }

    /// Sets `best_of`, where `O` is the agent's typed output.
    pub fn best_of<O: Values + 'static>(self, candidates: usize, score: fn(&O) -> f64) -> Self {
        let score = Box::new(move |values: Vec<Value>| O::take(&mut values.into()).map(|output| score(&output)));
        Self { best_of: Some(BestOf { candidates, ranking: Ranking::Score(score) }), ..self }
    }

    /// Sets `best_of(.., vote)`.
    pub fn vote(self, candidates: usize) -> Self {
        Self { best_of: Some(BestOf { candidates, ranking: Ranking::Vote }), ..self }
    }

    /// Sets `fallback = ..`.
    pub fn fallback(self, backup: WorkflowAgent) -> Self {
        Self { backup: Some(Box::new(backup.agent())), ..self }
    }

    /// Sets `engine = ..`.
    pub fn engine(self, engine: impl Engine) -> Self {
        Self { engine: Some(Arc::new(engine)), ..self }
    }

    /// Sets `context = ..`.
    pub fn context(self, provider: impl ContextProvider) -> Self {
        Self { context: Some(Arc::new(provider)), ..self }
    }

    /// Adds one of `tools(..)`.
    pub fn tool(mut self, source: ToolSource) -> Self {
        match source {
            ToolSource::Function(make) => {
                let (tool, states) = make();
                self.tools.push(tool);
                self.states.extend(states);
            }
            ToolSource::Workflow(workflow) => self.add_workflow_tools(workflow.into()),
        }
        self
    }

    /// Sets `skills(..)`.
    pub fn skills(self, skills: &'static [&'static str]) -> Self {
        Self { skills, ..self }
    }

    /// Adds an `mcp(..)`.
    pub fn server(mut self, name: &'static str, allowed: &'static [&'static str]) -> Self {
        self.servers.push((name, allowed));
        self
    }

    /// Adds the `approve(..)` of an `mcp(..)`.
    pub fn server_approval(mut self, server: &'static str, tools: &'static [&'static str], rule: ApprovalRule) -> Self {
        self.server_approvals.push((server, tools, rule));
        self
    }

    /// Adds one of `components(..)`.
    pub fn component(mut self, component: impl AgentComponent) -> Self {
        self.components.push(Arc::new(component));
        self
    }

    /// Sets the engine that `model = ..` falls back on.
    pub fn model_engine(self, engine: ModelEngine) -> Self {
        Self { fallback_engine: engine.0, ..self }
    }

    /// Sets the engine that `escalate = ..` falls back on.
    pub fn escalation_engine(self, engine: ModelEngine) -> Self {
        Self { escalation_engine: engine.0, ..self }
    }
}
