//! What an agent asks an engine to make: its task, examples, model options and output types.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::agent::Agent;
use crate::agent::groups::BatchGroups;
use crate::agent::teaching::check::BoundChecks;
use crate::data::types::shape::Shape;
use crate::data::types::{FlockType, TypeInfo};
use crate::spec::{AgentSpec, Amount};
use crate::{AnyArtifact, BoxError, Ctx, Example, QuestionInfo, Result};

/// What an agent asks of an engine, whatever the inputs.
#[derive(Clone)]
pub struct Contract {
    agent: Arc<str>,
    declared: &'static AgentSpec<'static>,
    /// Replaces the agent's doc comment as the description of the task.
    task: Option<Arc<str>>,
    examples: Arc<[Example]>,
    model: Option<&'static str>,
    has_tools: bool,
    /// Whether the flock asks, and not the agent.
    pub(crate) is_internal: bool,
    outputs: Arc<[ExpectedOutput]>,
}

impl Contract {
    /// The contract of `agent`. A fn makes its own outputs, so its contract lists none until it calls `generate`.
    pub(crate) fn of(agent: &Agent) -> Self {
        let declared = if agent.behavior.body.is_some() { &[] } else { agent.declared.outputs };
        let outputs = declared.iter().map(|output| ExpectedOutput::new(output.info, output.amount));
        Self {
            agent: agent.name.clone(),
            declared: agent.declared,
            task: agent.behavior.teaching.instructions.clone(),
            examples: agent.behavior.teaching.examples().clone(),
            model: agent.declared.model,
            has_tools: agent.behavior.has_tools(),
            is_internal: false,
            outputs: outputs.collect(),
        }
    }

    /// The contract for asking the stronger `model` every question of `agent`.
    pub(crate) fn of_escalation(agent: &Agent, model: Option<&'static str>) -> Self {
        let outputs = agent.declared.outputs.iter().map(|output| ExpectedOutput::new(output.info, Amount::One));
        Self { model, outputs: outputs.collect(), ..Self::of(agent) }
    }

    /// The same contract, which leaves the choice of a model to the engine.
    pub(crate) fn without_model(&self) -> Self {
        Self { model: None, ..self.clone() }
    }

    /// The same contract for the outputs at these positions alone.
    pub(crate) fn with_only(&self, positions: impl Iterator<Item = usize>) -> Self {
        let outputs: Arc<[_]> = positions.map(|position| self.outputs[position].clone()).collect();
        let types: Vec<_> = outputs.iter().map(|output| output.info).collect();
        let examples = self.examples.iter().map(|example| example.with_only(&types)).collect();
        Self { outputs, examples, ..self.clone() }
    }

    pub(crate) fn with_examples(&self, examples: Arc<[Example]>) -> Self {
        Self { examples, ..self.clone() }
    }

    /// Adds what is known only in a run: the counts of `fan_out = each`, the inputs of each `check`, and the signatures
    /// made for each run.
    pub(crate) fn for_run(&self, ctx: &Ctx) -> Result<Self, BoxError> {
        let mut contract = self.clone();
        let signatures = &ctx.acting().behavior.signatures;
        for (position, ExpectedOutput { info, is_for_each, .. }) in self.outputs.iter().enumerate() {
            if *is_for_each {
                let groups = BatchGroups::of(ctx)?.len();
                Arc::make_mut(&mut contract.outputs)[position].bounds = (groups, groups);
            }
            if let Some(checks) = BoundChecks::of_run(ctx, position) {
                Arc::make_mut(&mut contract.outputs)[position].checks = Some(Arc::new(checks));
            }
            if let Some((_, make_shape)) = signatures.iter().find(|(output, _)| output.is(info)) {
                let shape = make_shape(ctx).map_err(|error| format!("the signature of `{}`: {error}", info.name))?;
                let output = &mut Arc::make_mut(&mut contract.outputs)[position];
                output.schema = Some(Arc::new(shape.schema(info.name)));
                output.shape = Some(Arc::new(shape));
            }
        }
        Ok(contract)
    }

    /// The contract of a call to `Ctx::generate`, which asks for one `T`. If the agent publishes `T`, the examples
    /// that have one and the checks apply. The checks of `fan_out = each` do not, since the value's group is unknown.
    pub(crate) fn asking_for<T: FlockType>(&self, ctx: &Ctx) -> Self {
        let position = self.declared.outputs.iter().position(|it| it.info.is(T::INFO) && it.amount != Amount::Each);
        let checks = position.and_then(|position| BoundChecks::of_run(ctx, position)).map(Arc::new);
        let examples = self.examples.iter().map(|example| example.with_only(&[T::INFO]));
        Self {
            outputs: [ExpectedOutput { checks, ..ExpectedOutput::new(T::INFO, Amount::One) }].into(),
            examples: examples.filter(|example| example.outputs().len() == 1).collect(),
            ..self.clone()
        }
    }

    /// The contract of a question that the flock itself asks the agent's engine, such as the target of a hand-off.
    pub(crate) fn for_internal_question<T: FlockType>(&self, task: String, schema: serde_json::Value) -> Self {
        let output = ExpectedOutput { schema: Some(Arc::new(schema)), ..ExpectedOutput::new(T::INFO, Amount::One) };
        Self {
            task: Some(task.into()),
            examples: Arc::default(),
            has_tools: false,
            is_internal: true,
            outputs: [output].into(),
            ..self.clone()
        }
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The agent's doc comment, which may be empty, or the [instructions](crate::FlockBuilder::instructions) that
    /// replace it. For `hand_off(.., by = model)` it describes the choice.
    pub fn description(&self) -> &str {
        self.task.as_deref().unwrap_or(self.declared.doc)
    }

    /// The agent's examples, each with the right values for [`outputs`](Self::outputs) and no others. In
    /// [`Engine::prepare`](crate::Engine::prepare), those of a fn have all that it publishes.
    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// What [`EngineRequest::groups`](crate::EngineRequest::groups) would be for the inputs of an example.
    pub fn groups_of(&self, example: &Example) -> Vec<Vec<AnyArtifact>> {
        let groups = BatchGroups::of_any_gate(self.declared.gates, example.inputs());
        let is_numbered = self.outputs.iter().any(ExpectedOutput::is_for_each);
        groups.filter(|_| is_numbered).map(|groups| groups.to_lists()).unwrap_or_default()
    }

    /// What the examples add to the identity of a request. `None` if there are none.
    pub(crate) fn examples_digest(&self) -> Option<String> {
        Example::digest_of(&self.examples)
    }

    /// The agent's `model = ".."`. For the questions that it escalates, its `escalate = ".."`.
    pub fn model(&self) -> Option<&str> {
        self.model
    }

    /// The agent's `temperature = ..`.
    pub fn temperature(&self) -> Option<f64> {
        self.declared.temperature
    }

    /// The agent's `max_tokens = ..`.
    pub fn max_tokens(&self) -> Option<u32> {
        self.declared.max_tokens
    }

    /// Whether the agent has `tools(..)`, `skills(..)` or `mcp(..)`.
    pub fn has_tools(&self) -> bool {
        self.has_tools
    }

    /// The types to make, in declared order. In [`Engine::prepare`](crate::Engine::prepare) the list is empty for a fn
    /// that takes `Ctx`, whose calls to [`Ctx::generate`] are not known yet.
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
    pub(crate) info: &'static TypeInfo,
    /// The minimum and maximum number of values.
    bounds: (usize, usize),
    is_for_each: bool,
    /// Replaces the type's own schema with a narrower one.
    schema: Option<Arc<serde_json::Value>>,
    /// The fields that a value must have, if the type's signature is made for each run.
    pub(super) shape: Option<Arc<Shape>>,
    pub(crate) checks: Option<Arc<BoundChecks>>,
}

impl ExpectedOutput {
    pub(crate) fn new(info: &'static TypeInfo, amount: Amount) -> Self {
        let is_for_each = amount == Amount::Each;
        Self { info, bounds: amount.bounds(), is_for_each, schema: None, shape: None, checks: None }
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
    /// With `fan_out = each` it is the number of groups, which [`Engine::prepare`](crate::Engine::prepare) knows only
    /// as one or more.
    pub fn count(&self) -> RangeInclusive<usize> {
        self.bounds.0..=self.bounds.1
    }

    /// Whether the output has `fan_out = each`: the reply must hold one value for each of
    /// [`EngineRequest::groups`](crate::EngineRequest::groups), in their order.
    pub fn is_for_each(&self) -> bool {
        self.is_for_each
    }
}

impl fmt::Debug for ExpectedOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.count(), self.type_name())
    }
}
