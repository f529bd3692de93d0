//! `ctx.call(..)`, which runs an inner workflow as a function.

use futures_util::future::BoxFuture;

use super::Ctx;
use super::observer::Action;
use crate::agent::callee::DeclaredWorkflow;
use crate::data::types::Value;
use crate::spec::WorkflowSpec;
use crate::{Accepts, AnyArtifact, Error, FlockType, FromOutputs, Result, Workflow};

/// What a call of the workflow `W` can take: a type in its `inputs(..)`, a `Vec` of one, or a tuple of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input of the workflow `{W}`",
    label = "not made of its inputs",
    note = "pass a type in `inputs(..)` of `{W}`, a `Vec` of one, or a tuple of those"
)]
pub trait IntoInputs<W> {
    /// Appends the values in order.
    #[doc(hidden)]
    fn put_inputs(self, values: &mut Vec<Value>);
}

#[diagnostic::do_not_recommend]
impl<W: Accepts<T>, T: FlockType> IntoInputs<W> for T {
    fn put_inputs(self, values: &mut Vec<Value>) {
        values.push(Value::new(self));
    }
}

#[diagnostic::do_not_recommend]
impl<W: Accepts<T>, T: FlockType> IntoInputs<W> for Vec<T> {
    fn put_inputs(self, values: &mut Vec<Value>) {
        values.extend(self.into_iter().map(Value::new));
    }
}

macro_rules! into_inputs_for_tuple {
    () => {};
    ($($element:ident)*) => {
        #[allow(non_snake_case)]
        #[diagnostic::do_not_recommend]
        impl<W, $($element: IntoInputs<W>),*> IntoInputs<W> for ($($element,)*) {
            fn put_inputs(self, values: &mut Vec<Value>) {
                let ($($element,)*) = self;
                $($element.put_inputs(values);)*
            }
        }
    };
}

for_each_arity!(into_inputs_for_tuple);

impl Ctx {
    /// Runs a workflow of the agent's `calls(..)` on `inputs`, and gives those of its outputs that the type `Out` asks
    /// for, as in `let review: Review = ctx.call(Reviewing, draft).await?`.
    ///
    /// The run waits as it does for a person: it holds no slot, and its fn executes again from the start once the
    /// workflow has ended. So put each effect before the call into a [`step`](Self::step).
    ///
    /// Here `Counting` is the workflow on the page of [`Flock`](crate::Flock).
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// #[flock_type]
    /// struct Essay(String);
    ///
    /// #[flock_type]
    /// struct Fee(usize);
    ///
    /// #[agent(consumes(Essay), publishes(Fee), calls(Counting))]
    /// async fn quote(essay: &Essay, ctx: Ctx) -> flock::Result<Fee> {
    ///     let words: Words = ctx.call(Counting, Text(essay.0.clone())).await?;
    ///     Ok(Fee(words.0 * 10))
    /// }
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Flock::builder().agent(quote).build().await?;
    /// let fee: Fee = flock.call(Essay("to be or not".into())).await?;
    /// assert_eq!(fee.0, 40);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InnerWorkflow`] if the workflow ends without a result, as when one of its runs fails. Where a retry
    ///   could not mend that, it comes inside an [`Error::Other`] that is marked as [`permanent`](crate::permanent).
    /// - [`Error::OutputCount`] if the workflow makes another number of an output than `Out` takes.
    /// - [`Error::Invalid`] if an input breaks a field rule, and [`Error::InvalidArgument`] if there is none.
    /// - [`Error::Misconfigured`] if the agent does not have the workflow in its `calls(..)`.
    #[doc(alias("subgraph", "subworkflow", "child workflow"))]
    // With an `async fn`, rustc would report a wrong input three times.
    pub fn call<Out: FromOutputs<W> + 'static, W: Workflow>(
        &self,
        _workflow: W,
        inputs: impl IntoInputs<W>,
    ) -> BoxFuture<'static, Result<Out>> {
        let mut values = Vec::new();
        inputs.put_inputs(&mut values);
        let ctx = self.clone();
        Box::pin(async move { Out::from_outputs(&ctx.call_declared(DeclaredWorkflow::of::<W>(), values).await?) })
    }

    async fn call_declared(&self, workflow: DeclaredWorkflow, inputs: Vec<Value>) -> Result<Vec<AnyArtifact>> {
        let name = workflow.spec.name;
        // A `Ctx` is the same type for all agents, so the compiler cannot follow it into a helper fn or a tool.
        let callees = &self.acting().behavior.callees;
        let Some(callee) = callees.iter().find(|callee| callee.type_id == Some(workflow.type_id)) else {
            let fix = format!("add `calls({name})` to its `#[agent(..)]`");
            return Err(Error::Misconfigured(format!("{} calls the workflow `{name}`: {fix}", self.agent())));
        };
        if inputs.is_empty() {
            return Err(Error::InvalidArgument(format!("a call of the workflow `{name}` needs at least one input")));
        }
        self.call_observed_workflow(callee.workflow, inputs).await
    }

    /// A replay may skip the call as it skips a tool's, unless the run's outputs would then be visible to more readers.
    pub(crate) async fn call_observed_workflow(
        &self,
        workflow: &'static WorkflowSpec,
        inputs: Vec<Value>,
    ) -> Result<Vec<AnyArtifact>> {
        let now = self.services.clock.now();
        let before = self.run.visibility(now);
        let outcome = self.call_workflow(workflow, inputs).await;
        if self.run.visibility(now) != before {
            self.tell_observer(Action::Other("read restricted outputs of a workflow"));
        }
        outcome
    }
}
