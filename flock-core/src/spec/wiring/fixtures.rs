//! Builds the specs that `#[agent]` and `#[workflow]` would, for tests that vary them at run time.

use crate::data::types::{FlockType, TypeInfo};
use crate::spec::{
    AgentSpec, Amount, GateSpec, OutputSpec, SlotSpec, Take, Topic, VisibilitySpec, WorkflowMembers, WorkflowSpec,
};

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Anything;

impl FlockType for Anything {
    const NAME: &'static str = "Anything";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "tests::Anything");
}

/// A type with this path, named after the last segment of the path.
pub(crate) fn describe(path: &'static str) -> TypeInfo {
    TypeInfo::new::<Anything>(path.rsplit("::").next().unwrap_or(path), path)
}

fn info(path: &'static str) -> &'static TypeInfo {
    Box::leak(Box::new(describe(path)))
}

pub(crate) fn slot(path: &'static str) -> SlotSpec {
    SlotSpec { info: info(path), take: Take::Count(1), filtered: false }
}

pub(crate) fn all(path: &'static str) -> SlotSpec {
    SlotSpec { take: Take::All { partial: false }, ..slot(path) }
}

pub(crate) fn gate(slots: &[SlotSpec]) -> GateSpec {
    GateSpec { slots: slots.to_vec().leak(), ..GateSpec::DEFAULT }
}

/// A gate that consumes one artifact of one type.
pub(crate) fn on(path: &'static str) -> GateSpec {
    gate(&[slot(path)])
}

pub(crate) fn output(path: &'static str) -> OutputSpec {
    OutputSpec {
        info: info(path),
        amount: Amount::One,
        filtered: false,
        visibility: VisibilitySpec::Inherit,
        tags: &[],
        topic: Topic::Fixed(None),
        hand_off: &[],
    }
}

pub(crate) fn agent(name: &'static str, gates: &[GateSpec], outputs: &[OutputSpec]) -> AgentSpec<'static> {
    AgentSpec { name, gates: gates.to_vec().leak(), outputs: outputs.to_vec().leak(), ..AgentSpec::DEFAULT }
}

/// An agent that turns one type into another.
pub(crate) fn step(name: &'static str, consumes: &'static str, publishes: &'static str) -> AgentSpec<'static> {
    agent(name, &[on(consumes)], &[output(publishes)])
}

pub(crate) fn workflow(inputs: &[&'static str], outputs: &[&'static str]) -> WorkflowSpec {
    let infos = |paths: &[&'static str]| &*paths.iter().copied().map(info).collect::<Vec<_>>().leak();
    let input_visibilities = vec![VisibilitySpec::Public; inputs.len()].leak();
    WorkflowSpec {
        name: "Test",
        doc: "",
        inputs: infos(inputs),
        input_visibilities,
        outputs: infos(outputs),
        members: WorkflowMembers::leak([]),
    }
}

/// A workflow named `Inner`, for an agent to use.
pub(crate) fn inner(
    inputs: &[&'static str],
    outputs: &[&'static str],
    agents: &[AgentSpec<'static>],
) -> &'static WorkflowSpec {
    let members = WorkflowMembers::leak(agents.iter().copied());
    Box::leak(Box::new(WorkflowSpec { name: "Inner", members, ..workflow(inputs, outputs) }))
}

/// `agent` with `calls(..)`.
pub(crate) fn calling(workflow: &'static WorkflowSpec, agent: AgentSpec<'static>) -> AgentSpec<'static> {
    AgentSpec { callees: vec![workflow].leak(), ..agent }
}

/// `agent` with `workflow = ..`.
pub(crate) fn body(workflow: &'static WorkflowSpec, agent: AgentSpec<'static>) -> AgentSpec<'static> {
    AgentSpec { has_workflow_body: true, ..calling(workflow, agent) }
}
