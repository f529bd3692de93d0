//! What `#[workflow]` implements.

use crate::agent::Agent;
use crate::types::TypeInfo;

/// A set of agents with declared inputs and outputs, checked by `cargo build`. Implement it with `#[workflow]`.
pub trait Workflow: Sized + 'static {
    #[doc(hidden)]
    const SPEC: &'static WorkflowSpec;

    #[doc(hidden)]
    fn agents() -> Vec<Agent>;
}

/// What a workflow declares beside its agents.
#[derive(Debug)]
pub struct WorkflowSpec {
    /// The name of the struct.
    pub name: &'static str,
    /// The types that may be published from outside.
    pub inputs: &'static [&'static TypeInfo],
    /// The types that the workflow is there to make.
    pub outputs: &'static [&'static TypeInfo],
}

/// The workflow of a flock that was composed at run time. It takes any input.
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
