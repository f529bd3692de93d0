//! Makes the attempts of a run. From the outside in: the budget, the fallback, retries,
//! the timeout, `best_of`, and a candidate.

use std::time::Duration;

use super::best_of::best_candidate;
use super::candidate::{call_agent, catching_panics, run_candidate};
use super::outputs::Outputs;
use super::{Executor, NoOutputs, PauseBy};
use crate::agent::budget;
use crate::agent::ctx::PendingWrites;
use crate::agent::journal::Interruption;
use crate::agent::trace::OpenSpan;
use crate::board::ForcedFailure;
use crate::data::report::Fault;
use crate::{BudgetExceeded, Ctx, Error, Event, FailureKind};

impl Executor<'_> {
    /// Makes the outputs of a run, and leaves the number of attempts in `ctx`.
    pub(crate) async fn execute(self, ctx: &mut Ctx) -> Result<Outputs, NoOutputs> {
        // The fast path, for a fn that needs nothing around it.
        if ctx.run.agent.uses_fast_path && ctx.run.forced_failure.is_none() {
            let outputs = call_agent(ctx).await?;
            if !ctx.run.is_invoked() {
                outputs.check_storable(ctx)?;
            }
            return Ok(outputs);
        }
        // Boxed, so that a worker's future stays small.
        Box::pin(self.execute_in_full(ctx)).await.map_err(|stop| match (stop, ctx.run.fallback()) {
            (NoOutputs::Failed(fault), Some(fallback)) => fallback.also_failed(fault).into(),
            (stop, _) => stop,
        })
    }

    async fn execute_in_full(self, ctx: &mut Ctx) -> Result<Outputs, NoOutputs> {
        ctx.resume_from_journal();
        let run = ctx.run.clone();
        let result = match run.extras().journal.unless_interrupted(self.with_budget(ctx)).await {
            Ok(result) => result,
            Err(Interruption::Suspend(waits)) => match ctx.check_new_calls(&waits) {
                Ok(()) => Err(NoOutputs::Waits(waits)),
                Err(error) => Err(Fault::of_error(FailureKind::Breaker, error.into()).into()),
            },
            Err(Interruption::Fail(error)) => Err(Fault::of_error(FailureKind::Error, error.into()).into()),
        };
        match &result {
            Ok(outputs) => ctx.complete_text(outputs.list.iter().map(|output| (output.item, &output.value))),
            Err(_) => ctx.discard_text(),
        }
        result
    }

    /// However a run ends, it must first have read the answers that its gate has waited for, to be as hidden as they.
    pub(super) async fn read_answers(self, ctx: &Ctx) -> Result<(), Fault> {
        if !ctx.run.agent.declared.has_when_conditions() || ctx.run.extras().answers.get().is_some() {
            return Ok(());
        }
        self.matcher.load_answers(ctx).await.map_err(|error| Fault::of_error(FailureKind::Error, error.into()))
    }

    async fn with_budget(self, ctx: &mut Ctx) -> Result<Outputs, NoOutputs> {
        self.read_answers(ctx).await?;
        if let Some(forced_failure) = &ctx.run.forced_failure {
            return Err(forced_failure.fault().into());
        }
        match budget::admit_run(ctx).await {
            Ok(None) => self.with_fallback(ctx).await,
            // A budget limits the run's time, and `exceeded` is the error for when that is up.
            Ok(Some((time_left, exceeded))) => match tokio::time::timeout(time_left, self.with_fallback(ctx)).await {
                Ok(result) => result,
                Err(_) => Err(over_budget(exceeded)),
            },
            Err(Error::Budget(exceeded)) => Err(over_budget(exceeded)),
            Err(error) => Err(Fault::of_error(FailureKind::Error, error.into()).into()),
        }
    }

    /// Every attempt starts with `writes`.
    pub(super) async fn with_retries(self, ctx: &mut Ctx, writes: &PendingWrites) -> Result<Outputs, NoOutputs> {
        loop {
            let began = ctx.services.resources.tracer.as_ref().map(|_| ctx.services.clock.now());
            let mut fault = match with_timeout(ctx, self.attempt(ctx, writes)).await {
                Ok(outputs) => {
                    // An evaluation must not score what an agent has made up in place of a refused call.
                    let exceeded = ctx.services.is_sandbox().then(|| ctx.run.totals().exceeded.take()).flatten();
                    return exceeded.map_or(Ok(outputs), |exceeded| Err(over_budget(exceeded)));
                }
                Err(fault) => fault,
            };
            ctx.discard_text();
            // A budget has refused a model call, whatever error the agent has made of that.
            if let Some(exceeded) = ctx.run.totals().exceeded.take() {
                return Err(over_budget(exceeded));
            }
            if ctx.run.totals().has_call_over_budget {
                fault.kind = FailureKind::Budget;
                return Err(fault.into());
            }
            let is_last = fault.is_permanent || ctx.attempt > ctx.acting().declared.retries;
            // Otherwise the span of the run ends here, with this error.
            let goes_on = match is_last {
                true => ctx.run.agent.backup.is_some() && !ctx.is_backup,
                false => self.pause_by == PauseBy::Sleeping,
            };
            if let Some(began) = began.filter(|_| goes_on) {
                OpenSpan::failed_attempt(ctx, began, &fault);
            }
            if is_last {
                return Err(fault.into());
            }
            let delay = self.backoff.after(ctx.attempt);
            emit_retrying(ctx, &fault, delay);
            ctx.prepare_journal_for(ctx.attempt.saturating_add(1), &fault.message).await;
            match self.pause_by {
                PauseBy::Sleeping => tokio::time::sleep(delay).await,
                PauseBy::Driver => return Err(NoOutputs::NextAttemptAfter(fault, delay)),
            }
            ctx.attempt = ctx.attempt.saturating_add(1);
        }
    }

    async fn attempt(self, ctx: &Ctx, writes: &PendingWrites) -> Result<Outputs, Fault> {
        let outputs = match &ctx.acting().behavior.best_of {
            Some(best_of) => catching_panics(best_candidate(ctx, writes, best_of)).await?,
            None => run_candidate(ctx, writes).await?,
        };
        // `invoke` addresses the outputs itself, and only if it publishes them.
        if ctx.run.is_invoked() { Ok(outputs) } else { self.address(ctx, outputs).await }
    }
}

pub(super) fn emit_retrying(ctx: &Ctx, fault: &Fault, delay: Duration) {
    ctx.services.emit(|| Event::RunRetrying {
        run_id: ctx.run_id(),
        agent: ctx.run.agent.name().to_string(),
        correlation_id: ctx.correlation_id().clone(),
        message: fault.message.clone(),
        delay,
        visibility: ctx.run.output_visibility(ctx.services.clock.now()),
    });
}

fn over_budget(exceeded: BudgetExceeded) -> NoOutputs {
    Fault::of_error(FailureKind::Budget, exceeded.into()).into()
}

/// Applies the agent's `timeout`, which each attempt has anew.
pub(super) async fn with_timeout<T>(ctx: &Ctx, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let Some(timeout) = ctx.acting().declared.timeout else { return work.await };
    let timed_out = |_| Err(Fault::new(FailureKind::Timeout, format!("it timed out after {timeout:?}")));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(timed_out)
}

impl ForcedFailure {
    pub(super) fn fault(&self) -> Fault {
        match self {
            Self::GateFault(message) => Fault::new(FailureKind::Predicate, message.to_string()),
            #[cfg(feature = "cluster")]
            Self::Error(message) => Fault::new(FailureKind::Error, message.to_string()),
            Self::Breaker { limit } => Fault::new(
                FailureKind::Breaker,
                format!(
                    "the circuit breaker stopped it after {limit} runs in one cycle; give the loop an exit, or raise \
                     `max_agent_iterations`"
                ),
            ),
        }
    }
}
