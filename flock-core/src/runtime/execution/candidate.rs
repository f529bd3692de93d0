//! Calls an agent's fn or engine once, between the hooks of its components.

use futures_util::FutureExt;

use super::escalation::escalate;
use super::outputs::Outputs;
use crate::agent::ctx::PendingWrites;
use crate::base::causes::panic_message;
use crate::base::unwind::catch_panics;
use crate::data::report::Fault;
use crate::{AnyArtifact, BoxError, Ctx, FailureKind, Payloads};

/// Lets the components change the inputs, once for the whole run. Gives `writes` with what they have added.
pub(super) async fn run_pre_consume_hooks(ctx: &Ctx, writes: PendingWrites) -> Result<PendingWrites, Fault> {
    // The other components of a backup have seen the inputs on their way to the first agent.
    let components = if ctx.is_backup { &ctx.acting().behavior.components } else { &ctx.run.agent.components };
    if components.is_empty() {
        return Ok(writes);
    }
    let ctx = ctx.with_writes(writes);
    catching_panics(async {
        let mut inputs = Payloads(ctx.inputs().iter().map(AnyArtifact::to_value).collect());
        for component in components {
            component.pre_consume(&ctx, &mut inputs).await.map_err(refused)?;
        }
        inputs.0.iter().try_for_each(|value| value.validate()).map_err(|error| refused(error.into()))?;
        let with_originals = inputs.0.into_iter().zip(ctx.inputs());
        let changed = with_originals.map(|(value, original)| value.into_artifact(original.header().clone()));
        let extras = ctx.run.extras();
        _ = if ctx.is_backup { &extras.backup_inputs } else { &extras.inputs }.set(changed.collect());
        Ok(ctx.close_writes())
    })
    .await
}

/// Calls the agent between its components' hooks. Each candidate has its own copy of `writes`, so a loser leaves none.
pub(super) async fn run_candidate(ctx: &Ctx, writes: &PendingWrites) -> Result<Outputs, Fault> {
    let components = &ctx.acting().components;
    let ctx = ctx.with_writes(writes.clone());
    let outcome = catching_panics(async {
        let mut instructions = Vec::new();
        for component in components {
            component.pre_evaluate(&ctx, &mut instructions).await.map_err(refused)?;
        }
        ctx.edit_writes(|writes| writes.instructions = instructions);
        let mut outputs = call_agent(&ctx).await?;
        if let Some(escalation) = &ctx.acting().escalation {
            escalate(&ctx, escalation, &mut outputs).await?;
        }
        if !components.is_empty() {
            let mut values = Payloads(outputs.values());
            for component in components {
                component.post_evaluate(&ctx, &mut values).await.map_err(refused)?;
            }
            outputs.replace_values(values.0, ctx.acting())?;
            outputs.apply_checks(&ctx)?;
        }
        Ok(outputs)
    })
    .await;
    let writes = ctx.close_writes();
    outcome.map(|outputs| outputs.with_writes(writes))
}

/// Calls the agent's fn, or else its engine, and checks the outputs.
pub(super) fn call_agent(ctx: &Ctx) -> impl Future<Output = Result<Outputs, Fault>> {
    catching_panics(async {
        let agent = ctx.acting();
        let failed = |error| Fault::of_error(FailureKind::Error, error);
        match (agent.behavior.body, &agent.engine) {
            (Some(body), _) => Outputs::from_fn(ctx, body(ctx).await.map_err(failed)?),
            (None, Some(engine)) => {
                let contract = agent.contract.for_run(ctx).map_err(failed)?;
                // Boxed, so that a worker's future stays small.
                let reply = Box::pin(ctx.request_outputs("agent", &**engine, contract));
                Outputs::from_engine(ctx, reply.await.map_err(failed)?)
            }
            (None, None) => Err(Fault::new(FailureKind::Error, agent.missing_engine_message())),
        }
    })
}

/// A component has returned an error, or has made an input invalid.
fn refused(error: BoxError) -> Fault {
    Fault::of_error(FailureKind::Refused, error)
}

pub(super) fn catching_panics<T>(
    work: impl Future<Output = Result<T, Fault>>,
) -> impl Future<Output = Result<T, Fault>> {
    catch_panics(work).map(|outcome| {
        outcome.unwrap_or_else(|panic| {
            Err(Fault::new(FailureKind::Panic, format!("it panicked: {}", panic_message(&*panic))))
        })
    })
}
