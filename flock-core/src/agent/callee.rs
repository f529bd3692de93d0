//! The workflows that an agent uses: as its body, through `ctx.call(..)`, or as tools.
#![allow(clippy::missing_panics_doc, reason = "these panics are compile errors")]

use std::any::TypeId;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Agent;
use super::behavior::{Behavior, Returned};
use super::workflow::Workflow;
use crate::spec::WorkflowSpec;
use crate::{AnyArtifact, BoxError, Ctx};

/// A `#[workflow]` with its type erased. The checks and the runtime share it, so a type that is no workflow causes one
/// error only.
#[derive(Clone, Copy, Debug)]
pub struct DeclaredWorkflow {
    pub(crate) spec: &'static WorkflowSpec,
    /// A fn, since a `const` with the agents would depend on itself in a workflow that contains itself.
    agents: fn() -> Vec<Agent>,
    pub(crate) type_id: TypeId,
}

impl DeclaredWorkflow {
    /// Describes `W`.
    pub const fn of<W: Workflow>() -> Self {
        Self { spec: W::SPEC, agents: W::agents, type_id: TypeId::of::<W>() }
    }

    /// The workflow's description.
    pub const fn spec(&self) -> &'static WorkflowSpec {
        self.spec
    }
}

/// Fails the build, at the tokens of its caller.
#[track_caller]
pub const fn refuse_if(is_wrong: bool, message: &str) {
    assert!(!is_wrong, "{}", message);
}

pub(crate) type MakeAgents = Arc<dyn Fn() -> Vec<Agent> + Send + Sync>;

/// A workflow that an agent uses. Those of one agent have different names.
#[derive(Clone)]
pub(crate) struct Callee {
    pub(crate) workflow: &'static WorkflowSpec,
    /// Whether it is the agent's `workflow = ..`.
    pub(crate) is_body: bool,
    /// Makes new copies of its agents.
    pub(crate) agents: MakeAgents,
    /// `None` for a definition. The address of `workflow` is no identity, since a `const` may have several.
    pub(crate) type_id: Option<TypeId>,
}

impl From<DeclaredWorkflow> for Callee {
    fn from(DeclaredWorkflow { spec, agents, type_id }: DeclaredWorkflow) -> Self {
        Self { workflow: spec, is_body: false, agents: Arc::new(agents), type_id: Some(type_id) }
    }
}

impl Behavior {
    /// Sets `workflow = ..`.
    pub fn workflow(mut self, workflow: DeclaredWorkflow) -> Self {
        self.set_body_workflow(workflow.into());
        self
    }

    /// Adds one of `calls(..)`.
    pub fn calls(mut self, workflow: DeclaredWorkflow) -> Self {
        self.add_callee(workflow.into());
        self
    }

    pub(crate) fn set_body_workflow(&mut self, callee: Callee) {
        self.body = Some(run_body_workflow);
        self.add_callee(Callee { is_body: true, ..callee });
    }

    /// A workflow that is both in `calls(..)` and in `tools(..)` is one callee.
    pub(crate) fn add_callee(&mut self, callee: Callee) {
        if callee.type_id.is_none() || self.callees.iter().all(|known| known.type_id != callee.type_id) {
            self.callees.push(callee);
        }
    }

    /// An error message if two callees have one name, which the copies of their agents would then share.
    pub(crate) fn callee_name_clash(&self, agent: &str) -> Option<String> {
        let mut names = HashSet::new();
        let name = self.callees.iter().map(|callee| callee.workflow.name).find(|name| !names.insert(*name))?;
        Some(format!("the agent `{agent}` uses two workflows named `{name}`: rename one, or give each its own agent"))
    }
}

/// The body of an agent with `workflow = ..`. Outputs of a type that the agent does not publish are left out.
fn run_body_workflow(ctx: &Ctx) -> BoxFuture<'_, Result<Returned, BoxError>> {
    Box::pin(async move {
        let agent = ctx.acting();
        let callee = agent.behavior.callees.iter().find(|callee| callee.is_body).ok_or("the agent has no workflow")?;
        let inputs = ctx.inputs().iter().map(AnyArtifact::to_value).collect();
        let mut returned = Returned::default();
        for output in ctx.call_workflow(callee.workflow, inputs).await? {
            let value = output.to_value();
            if let Some(position) = agent.declared.outputs.iter().position(|published| published.info.is(value.info)) {
                returned.0.push((position, value.payload));
            }
        }
        Ok(returned)
    })
}
