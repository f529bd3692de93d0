//! What runs an agent that has no body: a language model, or any async fn.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::agent::Agent;
use crate::agent::groups::Groups;
use crate::data::types::shape::Shape;
use crate::data::types::{FlockType, TypeInfo, ValidationError, Value};
use crate::spec::{AgentSpec, Amount};
use crate::{AnyArtifact, Artifact, BoxError, Charge, Ctx, Error, Event, QuestionInfo, Result, Tool};

/// Turns a run's inputs into its outputs.
///
/// Any `async fn(EngineRequest) -> Result<EngineReply, E>` is an engine. Implement the trait only to check
/// something in `build()`. The flock validates whatever an engine returns.
#[diagnostic::on_unimplemented(
    message = "this is not an engine",
    note = "an engine is an `Llm`, or an `async fn(EngineRequest) -> Result<EngineReply, E>`"
)]
pub trait Engine: Send + Sync + 'static {
    /// Makes the outputs of one run.
    fn run(&self, request: EngineRequest) -> impl Future<Output = Result<EngineReply, BoxError>> + Send;

    /// Called once by `build()`, with the contracts of the agents that may use this engine. An error fails the build.
    fn prepare(&self, contracts: &[Contract]) -> impl Future<Output = Result<(), BoxError>> + Send {
        let _ = contracts;
        async { Ok(()) }
    }

    /// The models that it may call for this agent. Under a budget for cost, `build()` wants a price for each.
    fn models(&self, contract: &Contract) -> Vec<String> {
        let _ = contract;
        Vec::new()
    }

    /// What it would send for this request, for [`FlockBuilder::prompt`](crate::FlockBuilder::prompt).
    fn preview(&self, request: EngineRequest) -> impl Future<Output = Result<String, BoxError>> + Send {
        let agent = request.contract().agent().to_owned();
        async move { Err(format!("the engine of `{agent}` has no prompt to show").into()) }
    }
}

#[diagnostic::do_not_recommend]
impl<F, Fut, E> Engine for F
where
    F: Fn(EngineRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<EngineReply, E>> + Send,
    E: Into<BoxError>,
{
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        self(request).await.map_err(Into::into)
    }
}

pub(crate) trait DynEngine: Send + Sync {
    fn run(&self, request: EngineRequest) -> BoxFuture<'_, Result<EngineReply, BoxError>>;
    fn prepare<'a>(&'a self, contracts: &'a [Contract]) -> BoxFuture<'a, Result<(), BoxError>>;
    fn models(&self, contract: &Contract) -> Vec<String>;
    fn preview(&self, request: EngineRequest) -> BoxFuture<'_, Result<String, BoxError>>;
}

impl<E: Engine> DynEngine for E {
    fn run(&self, request: EngineRequest) -> BoxFuture<'_, Result<EngineReply, BoxError>> {
        Box::pin(Engine::run(self, request))
    }

    fn prepare<'a>(&'a self, contracts: &'a [Contract]) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(Engine::prepare(self, contracts))
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        Engine::models(self, contract)
    }

    fn preview(&self, request: EngineRequest) -> BoxFuture<'_, Result<String, BoxError>> {
        Box::pin(Engine::preview(self, request))
    }
}

/// What an agent asks of an engine, whatever the inputs.
#[derive(Clone)]
pub struct Contract {
    agent: Arc<str>,
    declared: &'static AgentSpec<'static>,
    /// In place of the agent's doc comment.
    task: Option<Arc<str>>,
    has_tools: bool,
    outputs: Arc<[ExpectedOutput]>,
}

impl Contract {
    /// A fn makes its own outputs, so its contract has none until it calls `generate`.
    pub(crate) fn of(agent: &Agent) -> Self {
        let declared = if agent.behavior.body.is_some() { &[] } else { agent.declared.outputs };
        let outputs = declared.iter().map(|output| ExpectedOutput::new(output.info, output.amount));
        Self {
            agent: agent.name.clone(),
            declared: agent.declared,
            task: None,
            has_tools: agent.behavior.tools.len() + agent.behavior.servers.len() > 0,
            outputs: outputs.collect(),
        }
    }

    /// With the size of this run's batch, and the signatures that closures make for it.
    pub(crate) fn for_run(&self, ctx: &Ctx) -> Result<Self, BoxError> {
        let mut contract = self.clone();
        let signatures = &ctx.run.agent.behavior.signatures;
        for (at, ExpectedOutput { info, is_for_each, .. }) in self.outputs.iter().enumerate() {
            if *is_for_each {
                let groups = Groups::of(ctx)?.len();
                Arc::make_mut(&mut contract.outputs)[at].bounds = (groups, groups);
            }
            if let Some((_, make_shape)) = signatures.iter().find(|(output, _)| output.is(info)) {
                let shape = make_shape(ctx).map_err(|error| format!("the signature of `{}`: {error}", info.name))?;
                let output = &mut Arc::make_mut(&mut contract.outputs)[at];
                (output.schema, output.shape) = (Some(Arc::new(shape.schema(info.name))), Some(Arc::new(shape)));
            }
        }
        Ok(contract)
    }

    pub(crate) fn asking_for<T: FlockType>(&self) -> Self {
        Self { outputs: [ExpectedOutput::new(T::INFO, Amount::One)].into(), ..self.clone() }
    }

    /// A question of the flock's own, beside the agent's work.
    pub(crate) fn aside<T: FlockType>(&self, task: String, schema: serde_json::Value) -> Self {
        let output = ExpectedOutput { schema: Some(Arc::new(schema)), ..ExpectedOutput::new(T::INFO, Amount::One) };
        Self { task: Some(task.into()), has_tools: false, outputs: [output].into(), ..self.clone() }
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The agent's doc comment, which may be empty. For `hand_off(.., by = model)` it describes the choice.
    pub fn description(&self) -> &str {
        self.task.as_deref().unwrap_or(self.declared.doc)
    }

    /// The agent's `model = ".."`.
    pub fn model(&self) -> Option<&str> {
        self.declared.model
    }

    /// The agent's `temperature = ..`.
    pub fn temperature(&self) -> Option<f64> {
        self.declared.temperature
    }

    /// The agent's `max_tokens = ..`.
    pub fn max_tokens(&self) -> Option<u32> {
        self.declared.max_tokens
    }

    /// Whether the agent has `tools(..)` or `mcp(..)`.
    pub fn has_tools(&self) -> bool {
        self.has_tools
    }

    /// The types to make, in declared order. In [`Engine::prepare`] it is empty for a fn that takes `Ctx`, whose
    /// calls to [`Ctx::generate`] are not known yet.
    pub fn outputs(&self) -> &[ExpectedOutput] {
        &self.outputs
    }
}

impl fmt::Debug for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contract").field("agent", &self.agent).field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

/// One type that an engine must make.
#[derive(Clone)]
pub struct ExpectedOutput {
    info: &'static TypeInfo,
    bounds: (usize, usize),
    is_for_each: bool,
    /// Narrower than that of its type.
    schema: Option<Arc<serde_json::Value>>,
    /// If the signature of its type is made for each run.
    shape: Option<Arc<Shape>>,
}

impl ExpectedOutput {
    pub(crate) fn new(info: &'static TypeInfo, amount: Amount) -> Self {
        Self { info, bounds: amount.bounds(), is_for_each: amount == Amount::Each, schema: None, shape: None }
    }

    /// The name of the type.
    pub fn type_name(&self) -> &str {
        self.info.name
    }

    /// The JSON Schema (draft 2020-12) of one value.
    pub fn schema(&self) -> serde_json::Value {
        self.schema.as_deref().cloned().unwrap_or_else(|| self.info.schema())
    }

    /// The question, if the output is a [`Decision`](crate::Decision). Its JSON is then
    /// `{"probabilities": {"<option>": 0.9, ..}}` with an optional `"model"`, or `{"refused": true}`.
    pub fn question(&self) -> Option<&QuestionInfo> {
        self.info.question
    }

    /// How many values to make: `1..=1`, or the range of `fan_out`, where an open one ends at `usize::MAX`.
    /// With `fan_out = each` it is the number of groups, which [`Engine::prepare`] knows only as one or more.
    pub fn count(&self) -> RangeInclusive<usize> {
        self.bounds.0..=self.bounds.1
    }

    /// Whether it has `fan_out = each`: the reply must hold one value for each of [`EngineRequest::groups`], in
    /// their order.
    pub fn is_for_each(&self) -> bool {
        self.is_for_each
    }
}

impl fmt::Debug for ExpectedOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.count(), self.type_name())
    }
}

/// Hears of each model call of a request: the model, the estimate and the charge.
pub(crate) type Tap = Arc<dyn Fn(&str, (u64, u64), Charge) + Send + Sync>;

/// One call to an engine.
#[derive(Clone)]
pub struct EngineRequest {
    contract: Contract,
    inputs: Vec<AnyArtifact>,
    ctx: Ctx,
    pub(crate) tap: Option<Tap>,
}

impl EngineRequest {
    pub(crate) fn new(ctx: &Ctx, contract: Contract, inputs: Vec<AnyArtifact>) -> Self {
        Self { contract, inputs, ctx: ctx.clone(), tap: None }
    }

    /// The agent, and what it must make.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// The run that asks.
    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }

    /// The first input of type `T`.
    pub fn input<T: FlockType>(&self) -> Result<Artifact<T>> {
        let input = self.inputs.iter().find_map(AnyArtifact::downcast);
        input.ok_or_else(|| Error::MissingInput { agent: self.contract.agent().to_owned(), type_name: T::NAME })
    }

    /// Every input of type `T`, for a count, a batch or `all(T)`.
    pub fn inputs<T: FlockType>(&self) -> Vec<Artifact<T>> {
        self.inputs.iter().filter_map(AnyArtifact::downcast).collect()
    }

    /// Every input, in declared order.
    pub fn artifacts(&self) -> &[AnyArtifact] {
        &self.inputs
    }

    /// The inputs of a batch, group by group, if some output [is for each](ExpectedOutput::is_for_each), and else
    /// nothing. A group is what the gate paired, in declared order: one artifact, if the gate takes one.
    pub fn groups(&self) -> Vec<Vec<AnyArtifact>> {
        if !self.contract.outputs.iter().any(ExpectedOutput::is_for_each) {
            return Vec::new();
        }
        // Inputs that are no whole groups have failed the run before it made a request.
        let Ok(groups) = Groups::of(&self.ctx) else { return Vec::new() };
        (0..groups.len()).map(|group| groups.members(group).cloned().collect()).collect()
    }

    /// What the agent's [`ContextProvider`](crate::ContextProvider) gives, oldest first. It is fetched only now.
    pub async fn context(&self) -> Result<Vec<AnyArtifact>> {
        self.ctx.context().await
    }

    /// What components have added to the prompt.
    pub fn instructions(&self) -> Vec<String> {
        self.ctx.edit_writes(|writes| writes.instructions.clone()).unwrap_or_default()
    }

    /// The agent's `tools(..)`, and those of its `mcp(..)` servers, which this starts. A server's tool whose name is
    /// taken gets the server's name before it.
    pub async fn tools(&self) -> Result<Vec<Tool>> {
        Ok(if self.contract.has_tools { self.ctx.tools().await? } else { Vec::new() })
    }

    /// Sends a piece of the reply to [`Flock::events`](crate::Flock::events).
    pub fn emit_token(&self, text: &str) {
        let ctx = &self.ctx;
        ctx.services.emit(|| Event::Token {
            run_id: ctx.run_id(),
            agent: ctx.agent().to_owned(),
            correlation_id: ctx.correlation_id().clone(),
            text: text.to_owned(),
            visibility: ctx.run.output_visibility(ctx.services.clock.now()),
        });
    }

    /// Keeps a model's reasoning in the record of the run, up to 256 KB.
    pub fn record_reasoning(&self, text: &str) {
        self.ctx.add_reasoning(text);
    }
}

impl fmt::Debug for EngineRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("EngineRequest");
        fields.field("contract", &self.contract).field("inputs", &self.inputs).finish_non_exhaustive()
    }
}

/// The outputs that an engine made.
#[derive(Clone, Debug, Default)]
pub struct EngineReply {
    pub(crate) values: Vec<Value>,
}

impl EngineReply {
    /// A reply with no outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one output.
    #[must_use]
    pub fn with<T: FlockType>(mut self, value: T) -> Self {
        self.values.push(Value::new(value));
        self
    }

    /// Adds one output from its JSON, and checks the field rules, so that an engine can ask its model again.
    pub fn with_json(mut self, output: &ExpectedOutput, json: &serde_json::Value) -> Result<Self, ValidationError> {
        let narrowed = output.shape.as_ref().map(|shape| shape.conform(output.info.name, json)).transpose()?;
        let mut value = Value { info: output.info, payload: output.info.read_json(narrowed.as_ref().unwrap_or(json))? };
        value.settle(0.0)?;
        value.validate()?;
        self.values.push(value);
        Ok(self)
    }
}
