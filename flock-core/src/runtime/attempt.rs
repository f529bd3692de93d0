//! Executes an agent on its inputs: budget, then retries around a timeout around `best_of` around a candidate.

use std::time::Duration;

use futures_util::future::join_all;

use super::candidate::{bare_candidate, candidate, catching_panics, consume};
use super::outputs::Outputs;
use super::{Runtime, address};
use crate::agent::behavior::BestOf;
use crate::agent::budget;
use crate::agent::ctx::PendingWrites;
use crate::board::ForcedFailure;
use crate::data::report::Fault;
use crate::{BudgetExceeded, Ctx, Error, Event, FailureKind};

/// The pause before a retry: it doubles from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl Backoff {
    /// Up to a quarter is taken off at random, so that runs that failed together do not return together.
    pub(crate) fn after(self, failures: u32) -> Duration {
        let full = self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(self.longest);
        full - (full / 1024) * u32::from(crate::base::id::random() as u8)
    }
}

/// Leaves the number of attempts in `ctx`.
pub(crate) async fn execute(runtime: &Runtime, ctx: &mut Ctx) -> Result<Outputs, Fault> {
    if ctx.run.agent.is_bare && ctx.run.forced_failure.is_none() {
        return bare_candidate(ctx).await;
    }
    // Boxed, so that a worker stays small.
    Box::pin(unless_doomed(runtime, ctx)).await
}

async fn unless_doomed(runtime: &Runtime, ctx: &mut Ctx) -> Result<Outputs, Fault> {
    if ctx.run.agent.declared.awaits_answers() {
        runtime.load_answers(ctx).await.map_err(|error| Fault::of_error(FailureKind::Error, error.into()))?;
    }
    match &ctx.run.forced_failure {
        Some(forced_failure) => Err(forced_failure.fault()),
        None => within_budget(runtime, ctx).await,
    }
}

async fn within_budget(runtime: &Runtime, ctx: &mut Ctx) -> Result<Outputs, Fault> {
    match budget::admit(ctx).await {
        Ok(None) => with_retries(runtime, ctx).await,
        Ok(Some((left, exceeded))) => {
            tokio::time::timeout(left, with_retries(runtime, ctx)).await.unwrap_or_else(|_| Err(over_budget(exceeded)))
        }
        Err(Error::Budget(exceeded)) => Err(over_budget(exceeded)),
        Err(error) => Err(Fault::of_error(FailureKind::Error, error.into())),
    }
}

fn over_budget(exceeded: BudgetExceeded) -> Fault {
    Fault::of_error(FailureKind::Budget, exceeded.into())
}

async fn with_retries(runtime: &Runtime, ctx: &mut Ctx) -> Result<Outputs, Fault> {
    let writes = in_time(ctx, consume(ctx)).await?;
    loop {
        let fault = match in_time(ctx, attempt(runtime, ctx, &writes)).await {
            Ok(outputs) => return Ok(outputs),
            Err(fault) => fault,
        };
        // Whatever the agent made of the refusal on its way up.
        if let Some(exceeded) = ctx.run.totals().exceeded.take() {
            return Err(over_budget(exceeded));
        }
        if ctx.attempt > ctx.run.agent.declared.retries {
            return Err(fault);
        }
        let delay = runtime.settings.backoff.after(ctx.attempt);
        ctx.services.emit(|| Event::RunRetrying {
            run_id: ctx.run_id(),
            agent: ctx.agent().to_owned(),
            correlation_id: ctx.correlation_id().clone(),
            message: fault.message.clone(),
            delay,
            visibility: ctx.run.output_visibility(runtime.clock.now()),
        });
        if runtime.driver().is_some() && !ctx.run.is_invoked() {
            ctx.run.totals().retry_in = Some(delay);
            return Err(fault);
        }
        tokio::time::sleep(delay).await;
        ctx.attempt = ctx.attempt.saturating_add(1);
    }
}

async fn in_time<T>(ctx: &Ctx, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let Some(timeout) = ctx.run.agent.declared.timeout else { return work.await };
    let timed_out = |_| Err(Fault::new(FailureKind::Timeout, format!("it timed out after {timeout:?}")));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(timed_out)
}

async fn attempt(runtime: &Runtime, ctx: &Ctx, writes: &PendingWrites) -> Result<Outputs, Fault> {
    let outputs = match &ctx.run.agent.behavior.best_of {
        Some(best_of) => catching_panics(best_candidate(ctx, writes, best_of)).await?,
        None => candidate(ctx, writes).await?,
    };
    // `invoke` addresses only what it publishes.
    if ctx.run.is_invoked() { Ok(outputs) } else { address(runtime, ctx, outputs).await }
}

/// A candidate that fails is left out, unless all do. Of equal scores the first wins.
async fn best_candidate(ctx: &Ctx, writes: &PendingWrites, best_of: &BestOf) -> Result<Outputs, Fault> {
    let candidates = join_all((0..best_of.candidates).map(|_| candidate(ctx, writes))).await;
    let score = |outputs: &Outputs| {
        (best_of.score)(outputs.values()).filter(|score| !score.is_nan()).unwrap_or(f64::NEG_INFINITY)
    };
    let scored = candidates.into_iter().map(|outcome| (outcome.as_ref().ok().map(score), outcome));
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map_or_else(
        || Err(Fault::new(FailureKind::Error, "`best_of` has no candidates".to_owned())),
        |(_, outcome)| outcome,
    )
}

impl ForcedFailure {
    fn fault(&self) -> Fault {
        match self {
            Self::Fault(message) => Fault::new(FailureKind::Predicate, message.to_string()),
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
