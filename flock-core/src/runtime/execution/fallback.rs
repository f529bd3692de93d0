//! Hands a run whose agent has failed for good to the agent's `fallback`, the *backup*.
//!
//! It stays one run of the first agent, whose `publishes` says where the outputs go and who may see them. Only who does
//! the work changes: see [`Ctx::acting`].

use std::time::Duration;

use super::attempt::{emit_retrying, with_timeout};
use super::candidate::run_pre_consume_hooks;
use super::current_run::breaker_failure;
use super::outputs::Outputs;
use super::{Executor, NoOutputs, PauseBy};
use crate::agent::ctx::PendingWrites;
use crate::agent::registered::RegisteredAgent;
use crate::data::report::Fault;
use crate::{Ctx, FailureKind, Fallback};

impl Executor<'_> {
    /// Makes the attempts of the agent, and then those of its backup.
    pub(super) async fn with_fallback(self, ctx: &mut Ctx) -> Result<Outputs, NoOutputs> {
        // These hooks guard the inputs, so a run that they stop does not fall back.
        let writes = with_timeout(ctx, run_pre_consume_hooks(ctx, PendingWrites::default())).await?;
        let run = ctx.run.clone();
        let Some(backup) = &run.agent.backup else { return self.with_retries(ctx, &writes).await };
        if run.fallback().is_none() {
            match self.with_retries(ctx, &writes).await {
                Err(NoOutputs::Failed(fault)) => fall_back(ctx, backup, fault)?,
                outcome => return outcome,
            }
            ctx.prepare_journal_for(ctx.attempt, run.fallback().map_or("", Fallback::message)).await;
        }
        ctx.is_backup = true;
        ctx.enter_fallback_scope();
        let writes = with_timeout(ctx, run_pre_consume_hooks(ctx, writes)).await?;
        // To outlive the process, a pause would have to give the driver the first error, which may quote a payload.
        Self { pause_by: PauseBy::Sleeping, ..self }.with_retries(ctx, &writes).await
    }
}

/// Notes that `backup` takes over, or gives the fault back if it must not.
fn fall_back(ctx: &mut Ctx, backup: &RegisteredAgent, fault: Fault) -> Result<(), Fault> {
    // A limit is there to stop work, whoever would do it.
    let breaker = breaker_failure(&ctx.run, ctx.services.plan.limits.max_agent_iterations);
    if fault.kind == FailureKind::Budget || breaker.is_some() {
        return Err(fault);
    }
    let reader = Ctx { is_backup: true, ..ctx.clone() }.reader();
    if !ctx.run.inputs.iter().all(|input| reader.sees_after_embargo(input.visibility())) {
        let message = format!("its fallback {} may not see the inputs, and did not run", backup.name());
        let message = format!("{}; {message}", fault.message);
        return Err(fault.with_message(message));
    }
    tracing::warn!(fallback = &**backup.name(), kind = ?fault.kind, "run falls back");
    emit_retrying(ctx, &fault, Duration::ZERO);
    _ = ctx.run.extras().fallback.set(Fallback::new(backup.name(), ctx.attempt, fault));
    ctx.attempt = 1;
    Ok(())
}
