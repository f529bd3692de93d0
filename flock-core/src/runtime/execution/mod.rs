//! Executes one run, and turns its outcome into the change that ends it. Every driver and `invoke` use this.
//!
//! A run makes *attempts* until one succeeds or no retry is left. An attempt has one *candidate*, which is one call of
//! the agent, or several with `best_of`.
//!
//! | File | Job |
//! |---|---|
//! | `attempt` | Budget, retries and timeout |
//! | `best_of` | Keeps one of several candidates |
//! | `fallback` | Hands a run that has no attempt left to its agent's `fallback` |
//! | `candidate` | Calls the agent's fn or engine, between the hooks of its components |
//! | `escalation` | Asks a stronger model what a decision has left unsure |
//! | `current_run` | Lets a `Flock` handle tell that a run is using it |
//! | `outputs` | Checks the values that the agent has made against its `publishes` |
//! | `address` | Works out each output's topic and hand-off, and the id of an answer |
//! | `artifacts` | Turns the outputs, or the failure, into artifacts |
//! | `reuse` | In a rerun, takes the outputs from the original's run |

mod address;
mod artifacts;
mod attempt;
mod best_of;
mod candidate;
mod current_run;
mod escalation;
mod fallback;
mod outputs;
mod reuse;

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tracing::Instrument;

use self::artifacts::error_artifact;
use self::current_run::{breaker_failure, with_current_run};
use self::outputs::{Outputs, SideOutputs};
use super::Backoff;
use super::matching::Matcher;
use super::rerun::Reruns;
use crate::agent::journal::{Journal, Wait};
use crate::agent::trace::OpenSpan;
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::report::Fault;
use crate::store::{Change, ChangeKind};
use crate::{AnyArtifact, Ctx, Failure};

/// What executing a run needs from the runtime.
#[derive(Clone, Copy)]
pub(crate) struct Executor<'a> {
    pub(super) matcher: &'a Matcher,
    pub(super) reruns: &'a Reruns,
    pub(super) backoff: Backoff,
    pub(super) pause_by: PauseBy,
}

/// Who waits out the pause after a failed attempt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PauseBy {
    /// The executor sleeps, and makes the next attempt itself.
    Sleeping,
    /// The executor gives [`RunOutcome::NextAttemptAfter`], so that the pause can outlive the process.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Driver,
}

/// Why an execution has no outputs.
pub(crate) enum NoOutputs {
    Failed(Fault),
    /// With [`PauseBy::Driver`], an attempt has failed and the next is due after this pause.
    NextAttemptAfter(Fault, Duration),
    /// The run can go on only once one of these is answered, or has returned.
    Waits(Vec<Wait>),
}

impl From<Fault> for NoOutputs {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every run finishes, and a box would cost it an allocation")]
pub(crate) enum RunOutcome {
    /// The run has succeeded, or failed for good.
    Finished(Change),
    /// It waits. The change has its new questions and calls.
    Suspended(Box<Change>),
    /// It was cancelled, or the flock has closed.
    Aborted,
    /// An attempt has failed, and the driver makes the next one after this pause.
    NextAttemptAfter(#[cfg_attr(not(feature = "cluster"), expect(dead_code))] Duration),
}

impl Executor<'_> {
    /// Executes a run that starts `now`, and moves `now` to its end.
    pub(crate) async fn run(self, ctx: &mut Ctx, now: &mut Time) -> RunOutcome {
        // Boxed, so that a worker's future stays small.
        if ctx.correlation_id().is_rerun()
            && let Some(outcome) = Box::pin(self.reuse(ctx, now)).await
        {
            return outcome;
        }
        let run = ctx.run.clone();
        let log_span = ctx.span();
        let trace_span = OpenSpan::run(ctx);
        let result = run.unless_aborted(with_current_run(run.clone(), self.execute(ctx).instrument(log_span))).await;
        run.mark_ended();
        let started_at = std::mem::replace(now, ctx.services.clock.now());
        let result = match result {
            None => {
                run.end_journal();
                return RunOutcome::Aborted;
            }
            _ if let Some(failure) = breaker_failure(&run, ctx.services.plan.limits.max_agent_iterations) => {
                Err(failure.fault())
            }
            Some(Err(NoOutputs::NextAttemptAfter(fault, pause))) => {
                if let Some(span) = &trace_span {
                    span.set("flock.run.retried", true);
                    span.end_run(ctx.attempt, Err::<std::iter::Empty<_>, _>((fault.kind, &fault.message)));
                }
                return RunOutcome::NextAttemptAfter(pause);
            }
            Some(Err(NoOutputs::Waits(waits))) => {
                if let Some(span) = &trace_span {
                    span.end_execution(ctx.attempt, &waits);
                }
                return Box::pin(self.suspend(ctx, waits, *now)).await;
            }
            Some(Err(NoOutputs::Failed(fault))) => Err(fault),
            Some(Ok(outputs)) => Ok(outputs),
        };
        let change = self.final_change(ctx, started_at, *now, result);
        if let (Some(span), ChangeKind::Finish(_, record)) = (trace_span, &change.kind) {
            let result = match record.failure() {
                Some(failure) => {
                    span.set_published(&Vec::from_iter(change.artifacts()));
                    Err((failure.kind(), failure.message()))
                }
                None => Ok(change.artifacts()),
            };
            span.end_run(ctx.attempt, result);
        }
        if self.matcher.has_second_step {
            // Boxed, so that a worker's future stays small.
            return Box::pin(self.finish_matching(ctx, change, now)).await;
        }
        RunOutcome::Finished(change)
    }

    async fn suspend(self, ctx: &Ctx, waits: Vec<Wait>, now: Time) -> RunOutcome {
        let mut change = ctx.suspend(waits, now);
        self.matcher.match_inputs_of_calls(&mut change).await;
        RunOutcome::Suspended(Box::new(change))
    }

    /// Ends a run as failed, without calling its agent.
    pub(crate) async fn fail(self, ctx: &Ctx, now: &mut Time, fault: Fault) -> RunOutcome {
        // If the store fails too, `fault` is still the one to report. Boxed, so that a worker's future stays small.
        _ = Box::pin(ctx.run.unless_aborted(self.read_answers(ctx))).await;
        ctx.run.mark_ended();
        if let Some(span) = OpenSpan::run(ctx) {
            span.end_run(ctx.attempt, Err::<std::iter::Empty<_>, _>((fault.kind, &fault.message)));
        }
        let change = self.final_change(ctx, *now, *now, Err(fault));
        if self.matcher.has_second_step {
            return self.finish_matching(ctx, change, now).await;
        }
        RunOutcome::Finished(change)
    }

    async fn finish_matching(self, ctx: &Ctx, mut change: Change, now: &mut Time) -> RunOutcome {
        let matched = ctx.run.unless_aborted(self.matcher.finish_matching(vec![&mut change])).await;
        *now = ctx.services.clock.now();
        if matched.is_some() { RunOutcome::Finished(change) } else { RunOutcome::Aborted }
    }

    /// The record of the run with its outputs, or with its `WorkflowError`, matched against the gates.
    fn final_change(self, ctx: &Ctx, started_at: Time, now: Time, mut result: Result<Outputs, Fault>) -> Change {
        let run = &ctx.run;
        run.end_journal();
        let started_at = run.journal().and_then(Journal::started_at).map_or(started_at, |first| first.min(started_at));
        let plan = &ctx.services.plan;
        let origin = Arc::new(run.origin());
        let side_outputs = result.as_mut().ok().and_then(Outputs::take_side_outputs);
        let SideOutputs { writes, subject_lock } = side_outputs.map(|boxed| *boxed).unwrap_or_default();
        let metadata = run.metadata(writes, now);
        let attempts = run.total_attempts(ctx.attempt);

        let mut arrivals = SmallVec::<[_; 1]>::new();
        let mut output_ids = SmallVec::new();
        let mut add_output = |artifact: AnyArtifact| {
            output_ids.push(artifact.id().clone());
            arrivals.push(self.matcher.arrival(artifact, false));
        };
        let failure = match result {
            Ok(outputs) => {
                outputs.into_artifacts(plan, run, &origin, now).for_each(add_output);
                None
            }
            Err(fault) => {
                let failure = Failure::new(origin.clone(), run.lineage.clone(), attempts, fault);
                tracing::warn!(
                    agent = failure.agent(),
                    correlation_id = %run.lineage.cascade,
                    kind = ?failure.kind(),
                    "run failed"
                );
                // A handler that fails must not feed itself, or another handler, for ever.
                if !run.lineage.extras.after_error {
                    add_output(error_artifact(plan, run, &origin, &failure, now));
                }
                Some(failure)
            }
        };
        let record = RunRecord {
            origin,
            lineage: run.lineage.clone(),
            outputs: output_ids,
            started_at,
            finished_at: now,
            attempts,
            gate: (run.gate - plan.agents[run.agent_id].gates.start) as u16,
            is_reentry: run.is_reentry,
            failure,
            metadata,
        };
        let outputs = arrivals.iter().map(|arrival| &arrival.artifact);
        let decided_subject = subject_lock.map(|lock| self.matcher.decided_subject(lock, &run.inputs[0], outputs));
        let withheld = self.matcher.withheld_among(&arrivals);
        Change {
            arrivals,
            withheld,
            decided_subject,
            kind: ChangeKind::Finish(run.key, record),
            pending_edits: Vec::new(),
        }
    }
}
