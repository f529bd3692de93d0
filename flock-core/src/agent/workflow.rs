//! The traits that `#[workflow]` implements.

use std::any::TypeId;
use std::sync::Arc;

use crate::Yields;
use crate::agent::behavior::Behavior;
use crate::agent::{Agent, Declared, IntoAgent};
use crate::spec::graph::Graph;
use crate::spec::{AgentSpec, ApprovalSpec, WorkflowSpec};

/// A set of agents with declared inputs and outputs, checked by `cargo build`. Implement it with `#[workflow]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workflow",
    label = "this lacks `#[workflow(..)]`",
    note = "put `#[workflow(inputs(..), agents(..), outputs(..))]` on a unit struct"
)]
pub trait Workflow: Sized + 'static {
    #[doc(hidden)]
    const SPEC: &'static WorkflowSpec;

    #[doc(hidden)]
    const AGENT_LIST: &'static [WorkflowAgent];

    #[doc(hidden)]
    fn agents() -> Vec<Agent> {
        Self::AGENT_LIST.iter().map(WorkflowAgent::agent).collect()
    }

    /// How the workflow is wired, to draw with Mermaid or Graphviz.
    fn graph() -> Graph {
        let agents = Self::agents();
        let specs: Vec<_> = agents.iter().map(Agent::spec).collect();
        Graph::new(&specs, Some(Self::SPEC)).with_approvals(approvals_by_name(&agents, ""))
    }
}

/// The approvals of `agents` and of all that is nested in them, under the names that a flock would give them.
fn approvals_by_name(agents: &[Agent], prefix: &str) -> Vec<(Arc<str>, Vec<ApprovalSpec>)> {
    let mut found = Vec::new();
    for agent in agents {
        let name = format!("{prefix}{}", agent.name);
        found.push((name.as_str().into(), agent.with_backup().flat_map(|it| it.behavior.approvals()).collect()));
        for (nth, user) in agent.with_backup().enumerate() {
            let backup = (nth > 0).then_some(user.declared.name);
            for callee in &user.behavior.callees {
                let prefix = callee.workflow.prefix(&name, backup, callee.is_body);
                found.extend(approvals_by_name(&(callee.agents)(), &prefix));
            }
        }
    }
    found
}

/// One entry of `agents(..)`, or a `fallback`. The checks and the runtime share it, so an entry that is no agent causes
/// one error only.
#[derive(Clone, Copy, Debug)]
pub struct WorkflowAgent {
    pub(crate) spec: &'static AgentSpec<'static>,
    type_id: TypeId,
    behavior: fn() -> Behavior,
}

impl WorkflowAgent {
    /// Describes an agent. The argument only serves to infer its type.
    pub const fn of<A: IntoAgent<Kind>, Kind>(_agent: &A) -> Self {
        Self { spec: A::Declared::SPEC, type_id: TypeId::of::<A::Declared>(), behavior: A::Declared::behavior }
    }

    /// The agent's description.
    pub const fn spec(&self) -> &'static AgentSpec<'static> {
        self.spec
    }

    pub(crate) fn agent(&self) -> Agent {
        Agent { name: self.spec.name.into(), type_id: self.type_id, declared: self.spec, behavior: (self.behavior)() }
    }
}

/// The workflow of a flock that was composed at run time. It takes any input, and a call may ask it for any output.
#[derive(Debug)]
pub enum Untyped {}

/// Says that `T` may be published to a flock of this workflow.
#[diagnostic::on_unimplemented(
    message = "`{T}` is not an input of the workflow `{Self}`",
    label = "not one of its inputs",
    note = "publish one of the types in `inputs(..)` of `{Self}`, or add `{T}` to them"
)]
pub trait Accepts<T> {}

#[diagnostic::do_not_recommend]
impl<T> Accepts<T> for Untyped {}

#[diagnostic::do_not_recommend]
impl<T> Yields<T> for Untyped {}

/// A dummy input that every workflow accepts. With a single impl of [`Accepts`], rustc would infer `T` from that impl
/// and report "mismatched types" in place of the trait's own message.
#[derive(Debug)]
pub enum NoInput {}
