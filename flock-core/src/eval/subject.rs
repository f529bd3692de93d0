//! What can be evaluated: an agent, a workflow, or all the agents of a flock.

use std::sync::Arc;

use foldhash::HashSet;

use crate::agent::journal::canonical_json::of_values;
use crate::agent::registered::RegisteredAgent;
use crate::agent::{Agent, Signature};
use crate::data::types::{TypeInfo, Value, Values};
use crate::runtime::Runtime;
use crate::spec::{OutputSpec, WorkflowSpec};
use crate::{Flock, IntoAgent, Result, Workflow};

/// What [`evaluate`](Flock::evaluate) takes: an agent whose input is `In`, a workflow, or [`AllAgents`].
///
/// `Kind` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "this is neither a workflow nor an agent that consumes `{In}`",
    label = "cannot be evaluated on these cases",
    note = "the input of a case is what `invoke` takes: a value, or a tuple in the order of `consumes(..)`"
)]
pub trait Evaluable<Kind, In, Output> {
    #[doc(hidden)]
    fn into_subject<W>(self, flock: &Flock<W>) -> Subject;
}

#[diagnostic::do_not_recommend]
impl<A, Kind, In, Output> Evaluable<(Kind,), In, Output> for A
where
    A: IntoAgent<Kind>,
    A::Declared: Signature<In, Output>,
{
    fn into_subject<W>(self, flock: &Flock<W>) -> Subject {
        Subject::agent(flock.runtime().resolve_to_evaluate(Agent::new(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<Evaluated: Workflow, In> Evaluable<(), In, AnyOutput> for Evaluated {
    fn into_subject<W>(self, flock: &Flock<W>) -> Subject {
        let agents = Self::agents().into_iter().map(|agent| flock.runtime().resolve_to_evaluate(agent));
        Subject(SubjectKind::Workflow(Some(Self::SPEC), agents.collect()))
    }
}

/// Has all the agents of a flock evaluated as one workflow, as when it was composed at run time.
#[derive(Clone, Copy, Debug)]
pub struct AllAgents;

#[diagnostic::do_not_recommend]
impl<In> Evaluable<AllAgents, In, AnyOutput> for AllAgents {
    fn into_subject<W>(self, flock: &Flock<W>) -> Subject {
        Subject::all_agents(flock.runtime())
    }
}

/// The output of a workflow in an [`Evaluation`](super::Evaluation). Each score names the type that it wants, which may
/// be any that an agent of the workflow publishes.
#[derive(Debug)]
pub enum AnyOutput {}

/// Says that a score may take a `Got`: the agent's output, or for a workflow any Flock type, or an `Option`, a `Vec` or
/// a tuple of them.
#[diagnostic::on_unimplemented(
    message = "this score takes `{Got}`, and what is evaluated gives `{Self}`",
    label = "the last parameter of a score is the output"
)]
pub trait Gives<Got> {}

#[diagnostic::do_not_recommend]
impl<Output: Values> Gives<Output> for Output {}

#[diagnostic::do_not_recommend]
impl<Got: Values> Gives<Got> for AnyOutput {}

/// An [`Evaluable`] with its Rust type erased.
pub struct Subject(pub(super) SubjectKind);

pub(super) enum SubjectKind {
    /// It is invoked, without its gates.
    Agent(Arc<RegisteredAgent>),
    /// Each input is published to them.
    Workflow(Option<&'static WorkflowSpec>, Vec<Arc<RegisteredAgent>>),
}

impl Subject {
    pub(super) fn agent(agent: Arc<RegisteredAgent>) -> Self {
        Self(SubjectKind::Agent(agent))
    }

    pub(super) fn all_agents(runtime: &Runtime) -> Self {
        Self(SubjectKind::Workflow(runtime.settings.workflow, runtime.outer_agents().to_vec()))
    }

    pub(super) fn name(&self) -> &str {
        match &self.0 {
            SubjectKind::Agent(agent) => agent.name(),
            SubjectKind::Workflow(spec, _) => spec.map_or("the flock", |spec| spec.name),
        }
    }

    pub(super) fn agents(&self) -> &[Arc<RegisteredAgent>] {
        match &self.0 {
            SubjectKind::Agent(agent) => std::slice::from_ref(agent),
            SubjectKind::Workflow(_, agents) => agents,
        }
    }

    /// What its agents publish, each type once.
    pub(super) fn outputs(&self) -> Vec<&'static OutputSpec> {
        let mut outputs: Vec<&OutputSpec> = Vec::new();
        for output in self.agents().iter().flat_map(|agent| agent.declared.outputs) {
            if !outputs.iter().any(|known| known.info.is(output.info)) {
                outputs.push(output);
            }
        }
        outputs
    }

    /// Those of its [`outputs`](Self::outputs) that it is run for, and that are no step on the way.
    pub(super) fn results(&self) -> Vec<&'static OutputSpec> {
        let mut outputs = self.outputs();
        match &self.0 {
            SubjectKind::Agent(_) => {}
            SubjectKind::Workflow(Some(spec), _) => {
                outputs.retain(|output| spec.outputs.iter().any(|result| result.is(output.info)));
            }
            SubjectKind::Workflow(None, _) => outputs.retain(|output| !self.consumes(output.info)),
        }
        outputs
    }

    /// The names of the questions that may go to a stronger model.
    pub(super) fn escalated_questions(&self) -> Vec<&'static str> {
        let escalating = self.agents().iter().filter(|agent| agent.escalation.is_some());
        escalating.flat_map(|agent| agent.declared.outputs).map(|output| output.info.name).collect()
    }

    /// How many of these inputs one of its agents is shown in an example, with the answer.
    pub(super) fn count_examples_among<'a>(&self, inputs: impl Iterator<Item = &'a [Value]>) -> Result<usize> {
        let examples = self.agents().iter().flat_map(|agent| agent.contract.examples());
        let shown: HashSet<_> = examples.map(|example| of_values(&example.input_values())).collect::<Result<_>>()?;
        if shown.is_empty() {
            return Ok(0);
        }
        inputs.map(|input| Ok(usize::from(shown.contains(&of_values(input)?)))).sum()
    }

    /// Whether a case may have an input of this type.
    pub(super) fn accepts(&self, info: &TypeInfo) -> bool {
        match &self.0 {
            SubjectKind::Workflow(Some(spec), _) => spec.input_visibility(info).is_some(),
            _ => self.consumes(info),
        }
    }

    fn consumes(&self, info: &TypeInfo) -> bool {
        let gates = self.agents().iter().flat_map(|agent| agent.declared.gates);
        gates.flat_map(|gate| gate.slots).any(|slot| slot.info.is(info))
    }
}
