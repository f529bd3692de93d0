//! Runs one agent directly, without its gates.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::Flock;
use crate::agent::groups::BatchGroups;
use crate::agent::registered::RegisteredAgent;
use crate::agent::run::Run;
use crate::agent::trace::OpenSpan;
use crate::agent::{Agent, Signature};
use crate::board::Start;
use crate::data::artifact::{Origin, unpublished_artifact};
use crate::data::lineage::Lineage;
use crate::data::report::Fault;
use crate::data::types::{Value, Values, name_clash_message};
use crate::data::visibility::ReaderIdentity;
use crate::runtime::execution::{NoOutputs, PauseBy};
use crate::runtime::{Caller, Runtime};
use crate::spec::Tenancy;
use crate::store::{Change, ChangeKind, PublishDetails};
use crate::{AnyArtifact, CorrelationId, Ctx, Error, Failure, FailureKind, IntoAgent, Result, Visibility};

impl<W> Flock<W> {
    /// Runs an agent once when awaited, and returns its typed output. `input` is a value, or a tuple in declared order.
    ///
    /// The agent need not be in the flock, whose engine and states it uses. Its retries, timeout, fallback, `best_of`,
    /// budgets and the hooks up to `post_evaluate` apply; its gates and the limits on concurrency do not. Nothing is
    /// published unless you ask.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let words = flock.invoke(counter, Text("to be or not".into())).await?;
    /// assert_eq!(words.0, 4);
    /// assert!(flock.get_by_type::<Words>().await?.is_empty());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] if an input breaks a field rule.
    /// - [`Error::Misconfigured`] if the flock lacks something that the agent needs, such as an engine or a state.
    /// - [`Error::Invoke`] if the run fails, after its retries and its fallback. So does one that would have to wait
    ///   for a person.
    /// - [`Error::Other`] if an output is missing, because the agent declined or its `where` dropped it.
    /// - With [`publish_outputs`](Invoke::publish_outputs), [`Error::Store`] if the store fails, and
    ///   [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    pub fn invoke<A, Kind, Input, Output>(&self, agent: A, input: Input) -> Invoke<'_, Output>
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Input, Output>,
        Input: Values,
    {
        let registered = self.runtime().resolve_to_invoke(Agent::new(agent));
        let mut inputs = Vec::new();
        input.put(&mut inputs);
        Invoke { invocation: self.invocation(registered, inputs), output: PhantomData }
    }

    pub(crate) fn invocation(&self, agent: Arc<RegisteredAgent>, inputs: Vec<Value>) -> Invocation<'_> {
        let (runtime, caller) = (self.runtime(), self.caller());
        Invocation { runtime, caller, agent, inputs, cascade: None, publish_outputs: false }
    }
}

/// A run that happens when it is awaited.
#[must_use = "the agent does not run until this is awaited"]
pub struct Invoke<'a, Output> {
    invocation: Invocation<'a>,
    output: PhantomData<fn() -> Output>,
}

/// An [`Invoke`] without its output's type, so that its code is compiled once.
pub(crate) struct Invocation<'a> {
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    agent: Arc<RegisteredAgent>,
    inputs: Vec<Value>,
    /// The id of its cascade, which is otherwise generated.
    cascade: Option<CorrelationId>,
    publish_outputs: bool,
}

impl<Output> std::fmt::Debug for Invoke<'_, Output> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Invoke").field("agent", self.invocation.agent.name()).finish_non_exhaustive()
    }
}

impl<Output> Invoke<'_, Output> {
    /// Also publishes the outputs, in a new cascade, where they trigger other agents. The inputs are never published.
    pub fn publish_outputs(self, publish_outputs: bool) -> Self {
        Self { invocation: self.invocation.publish_outputs(publish_outputs), ..self }
    }
}

impl<'a> Invocation<'a> {
    pub(crate) fn publish_outputs(self, publish_outputs: bool) -> Self {
        Self { publish_outputs, ..self }
    }

    pub(crate) fn in_cascade(self, cascade: CorrelationId) -> Self {
        Self { cascade: Some(cascade), ..self }
    }

    pub(super) fn run(self) -> BoxFuture<'a, Result<Vec<Value>>> {
        Box::pin(async { Ok(self.run_for(None).await?.iter().map(AnyArtifact::to_value).collect()) })
    }

    /// Runs the agent for `reader`. The outputs have the visibility that they have on the blackboard, or would have.
    pub(crate) async fn run_for(self, reader: Option<&ReaderIdentity>) -> Result<Vec<AnyArtifact>> {
        let Self { runtime, caller, agent, inputs, cascade, publish_outputs } = self;
        check_can_run(runtime, &agent, publish_outputs)?;
        let tenant = reader.and_then(|reader| reader.tenant.as_deref());
        let start = start_in_new_cascade(runtime, &agent, inputs, cascade, tenant)?;
        let run = Run::new(agent, start);

        let mut ctx = Ctx::new(runtime.services.clone(), run.clone());
        if run.agent.declared.has_fan_out_each() {
            BatchGroups::of(&ctx).map_err(Error::InvalidArgument)?;
        }
        let log_span = ctx.span();
        let trace_span = OpenSpan::run(&ctx);
        let execute = async {
            let executor = runtime.executor(PauseBy::Sleeping);
            let outputs = executor.execute(&mut ctx).await.map_err(|stop| match stop {
                NoOutputs::Failed(fault) | NoOutputs::NextAttemptAfter(fault, _) => fault,
                NoOutputs::Waits(_) => Fault::new(FailureKind::Error, "an invoked run cannot wait".to_owned()),
            })?;
            if publish_outputs { executor.address(&ctx, outputs).await } else { Ok(outputs) }
        };
        let outcome = execute.instrument(log_span).await;
        run.end_journal();
        let outputs = outcome.map_err(|mut fault| {
            if let Some(trace_span) = &trace_span {
                trace_span.end_run(ctx.attempt, Err::<std::iter::Empty<_>, _>((fault.kind, &fault.message)));
            }
            if reader.is_some_and(|reader| !reader.sees(&run.record_visibility(runtime.clock.now()))) {
                fault = Fault::new(fault.kind, "its error is hidden, like some of what it read".to_owned());
            }
            let attempts = run.total_attempts(ctx.attempt);
            Error::Invoke(Failure::new(Arc::new(run.origin()), run.lineage.clone(), attempts, fault))
        })?;

        // The inputs are never published, so the outputs name no parents.
        let origin = Arc::new(Origin { agent: run.agent.name().clone(), inputs: [].into_iter().collect() });
        let artifacts: Vec<_> = outputs.into_artifacts(&runtime.plan, &run, &origin, runtime.clock.now()).collect();
        if let Some(trace_span) = trace_span {
            trace_span.end_run(ctx.attempt, Ok(artifacts.iter()));
        }
        if publish_outputs {
            let arrivals = artifacts.iter().map(|artifact| runtime.matcher.arrival(artifact.clone(), false)).collect();
            let mut change = Change::new(arrivals, ChangeKind::Publish(PublishDetails::default()));
            change.withheld = runtime.matcher.withheld_among(&change.arrivals);
            runtime.submit(caller, &mut change).await?;
        }
        Ok(artifacts)
    }
}

/// An invoked agent need not be in the flock, so `build()` may not have checked it.
fn check_can_run(runtime: &Runtime, agent: &RegisteredAgent, publish_outputs: bool) -> Result<()> {
    let mut problems = agent.unmet_needs(&runtime.services.resources);
    if agent.is_inner() && publish_outputs {
        problems.push(format!("`{}` publishes only inside its workflow", agent.name()));
    }
    if publish_outputs {
        let name_clashes = agent.declared.outputs.iter().filter(|output| runtime.matcher.has_name_clash(output.info));
        problems.extend(name_clashes.map(|output| name_clash_message(output.info.name)));
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::Misconfigured(problems.join("; "))) }
}

/// Makes the start of a run, as the board would have if `tenant` had published the inputs into a new cascade.
fn start_in_new_cascade(
    runtime: &Runtime,
    agent: &RegisteredAgent,
    inputs: Vec<Value>,
    cascade: Option<CorrelationId>,
    tenant: Option<&str>,
) -> Result<Start<AnyArtifact>> {
    let now = runtime.clock.now();
    let lineage = Arc::new(Lineage::new(cascade.unwrap_or_else(|| CorrelationId::generate(now))));
    // Each input gets the visibility of such a publish, so that the outputs inherit it.
    let to_artifact = |value: Value| {
        let declared = runtime.settings.workflow.and_then(|workflow| workflow.input_visibility(value.info));
        let parts = declared.map(Visibility::from).into_iter().chain(tenant.map(Visibility::tenant));
        let visibility = Visibility::All(parts.collect()).resolve(now, &Visibility::Public);
        unpublished_artifact(value, &lineage, now, visibility)
    };
    let inputs = inputs.into_iter().map(to_artifact).collect::<Result<_>>()?;
    let mut start = Start::new(0, inputs, lineage);
    if matches!(agent.declared.tenancy, Tenancy::Each) {
        start.tenant = tenant.map(Into::into);
    }
    Ok(start)
}

impl<'a, Output: Values + 'a> IntoFuture for Invoke<'a, Output> {
    type Output = Result<Output>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let agent = self.invocation.agent.name().clone();
        let outputs = self.invocation.run();
        Box::pin(async move {
            Output::take(&mut outputs.await?.into())
                .ok_or_else(|| Error::Other(format!("{agent} declined, or its `where` dropped an output").into()))
        })
    }
}
