//! What runs an agent that has no body: a language model, or any async fn.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::agent::Agent;
use crate::types::{FlockType, TypeInfo, ValidationError, Value};
use crate::{AnyArtifact, Artifact, BoxError, Ctx, Error, Result};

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
}

impl<E: Engine> DynEngine for E {
    fn run(&self, request: EngineRequest) -> BoxFuture<'_, Result<EngineReply, BoxError>> {
        Box::pin(Engine::run(self, request))
    }

    fn prepare<'a>(&'a self, contracts: &'a [Contract]) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(Engine::prepare(self, contracts))
    }
}

/// What an agent asks of an engine, whatever the inputs.
#[derive(Clone, Debug)]
pub struct Contract {
    agent: Arc<str>,
    description: &'static str,
    model: Option<&'static str>,
    outputs: Arc<[ExpectedOutput]>,
}

impl Contract {
    /// A fn makes its own outputs, so its contract has none until it calls `generate`.
    pub(crate) fn of(agent: &Agent) -> Self {
        let declared = if agent.behavior.body.is_some() { &[] } else { agent.declared.outputs };
        let outputs =
            declared.iter().map(|output| ExpectedOutput { info: output.info, bounds: output.amount.bounds() });
        Self {
            agent: agent.name.clone(),
            description: agent.declared.doc,
            model: agent.declared.model,
            outputs: outputs.collect(),
        }
    }

    pub(crate) fn asking_for<T: FlockType>(&self) -> Self {
        Self { outputs: [ExpectedOutput { info: T::INFO, bounds: (1, 1) }].into(), ..self.clone() }
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The agent's doc comment, which may be empty.
    pub fn description(&self) -> &str {
        self.description
    }

    /// The agent's `model = ".."`.
    pub fn model(&self) -> Option<&str> {
        self.model
    }

    /// The types to make, in declared order. In [`Engine::prepare`] it is empty for a fn that takes `Ctx`, whose
    /// calls to [`Ctx::generate`] are not known yet.
    pub fn outputs(&self) -> &[ExpectedOutput] {
        &self.outputs
    }
}

/// One type that an engine must make.
#[derive(Clone)]
pub struct ExpectedOutput {
    info: &'static TypeInfo,
    bounds: (usize, usize),
}

impl ExpectedOutput {
    /// The name of the type.
    pub fn type_name(&self) -> &str {
        self.info.name
    }

    /// The JSON Schema (draft 2020-12) of one value.
    pub fn schema(&self) -> serde_json::Value {
        (self.info.schema)()
    }

    /// How many values to make: `1..=1`, or the range of `fan_out`, where an open one ends at `usize::MAX`.
    pub fn count(&self) -> RangeInclusive<usize> {
        self.bounds.0..=self.bounds.1
    }
}

impl fmt::Debug for ExpectedOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.count(), self.type_name())
    }
}

/// One call to an engine.
#[derive(Clone, Debug)]
pub struct EngineRequest {
    pub(crate) contract: Contract,
    pub(crate) inputs: Vec<AnyArtifact>,
    pub(crate) ctx: Ctx,
}

impl EngineRequest {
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
        let value = Value { info: output.info, payload: (output.info.methods.from_json)(json)? };
        value.validate()?;
        self.values.push(value);
        Ok(self)
    }
}
