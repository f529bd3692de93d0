//! Executes an agent on its inputs: retries around a timeout around `best_of` around the body or the engine.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::outputs::Outputs;
use crate::agent::behavior::BestOf;
use crate::board::Doom;
use crate::report::{Fault, panic_message};
use crate::{Ctx, EngineRequest, Event, FailureKind};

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
        full - (full / 1024) * u32::from(crate::id::random() as u8)
    }
}

/// Leaves the number of attempts in `ctx`.
pub(crate) async fn execute(ctx: &mut Ctx) -> Result<Outputs, Fault> {
    if let Some(doom) = &ctx.run.doom {
        return Err(doom.fault());
    }
    let declared = ctx.run.member.agent.declared;
    if declared.retries == 0 && declared.timeout.is_none() && ctx.run.member.agent.behavior.best_of.is_none() {
        return candidate(ctx).await;
    }
    // Boxed, so that the task of a plain agent stays small.
    Box::pin(with_retries(ctx)).await
}

async fn with_retries(ctx: &mut Ctx) -> Result<Outputs, Fault> {
    loop {
        match attempt(ctx).await {
            Err(fault) if ctx.attempt <= ctx.run.member.agent.declared.retries => {
                let delay = ctx.runtime.settings.backoff.after(ctx.attempt);
                ctx.runtime.emit(|| Event::RunRetrying {
                    run_id: ctx.run_id(),
                    agent: ctx.agent().to_owned(),
                    correlation_id: ctx.correlation_id().clone(),
                    message: fault.message,
                    delay,
                });
                tokio::time::sleep(delay).await;
                ctx.attempt = ctx.attempt.saturating_add(1);
            }
            outcome => return outcome,
        }
    }
}

async fn attempt(ctx: &Ctx) -> Result<Outputs, Fault> {
    let agent = &ctx.run.member.agent;
    let work = async {
        match &agent.behavior.best_of {
            Some(best_of) => catching_panics(best_candidate(ctx, best_of)).await,
            None => candidate(ctx).await,
        }
    };
    let Some(timeout) = agent.declared.timeout else { return work.await };
    let timed_out = |_| Err(Fault::new(FailureKind::Timeout, format!("it timed out after {timeout:?}")));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(timed_out)
}

/// A candidate that fails is left out, unless all do. Of equal scores the first wins.
async fn best_candidate(ctx: &Ctx, best_of: &BestOf) -> Result<Outputs, Fault> {
    let candidates = join_all((0..best_of.candidates).map(|_| candidate(ctx))).await;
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

fn candidate(ctx: &Ctx) -> impl Future<Output = Result<Outputs, Fault>> {
    catching_panics(async {
        let member = &*ctx.run.member;
        let failed = |error| Fault::of_error(FailureKind::Error, error);
        match (member.agent.behavior.body, &member.engine) {
            (Some(body), _) => Outputs::of_fn(member, body(ctx).await.map_err(failed)?),
            (None, Some(engine)) => {
                let request = EngineRequest {
                    contract: member.contract.clone(),
                    inputs: ctx.inputs().to_vec(),
                    ctx: ctx.clone(),
                };
                let reply = engine.run(request);
                Outputs::of_engine(member, reply.await.map_err(failed)?)
            }
            (None, None) => Err(Fault::new(FailureKind::Error, member.lacks_engine())),
        }
    })
}

fn catching_panics(work: impl Future<Output = Result<Outputs, Fault>>) -> impl Future<Output = Result<Outputs, Fault>> {
    AssertUnwindSafe(work).catch_unwind().map(|outcome| {
        outcome.unwrap_or_else(|panic| {
            Err(Fault::new(FailureKind::Panic, format!("it panicked: {}", panic_message(&*panic))))
        })
    })
}

impl Doom {
    fn fault(&self) -> Fault {
        match self {
            Self::Fault(message) => Fault::new(FailureKind::Predicate, message.to_string()),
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
