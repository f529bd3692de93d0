//! Executes one run, and turns its outcome into the change that ends it.

use std::sync::Arc;

use smallvec::SmallVec;
use tracing::Instrument;

use super::Runtime;
use super::artifacts::error_artifact;
use super::attempt::execute;
use super::outputs::{Outputs, SideOutputs};
use crate::agent::trace::OpenSpan;
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::report::Fault;
use crate::store::{Change, ChangeKind};
use crate::{AnyArtifact, Ctx, Failure};

/// Executes a run that starts `now`, and moves `now` to its end. `None` if it was aborted, or must be retried.
pub(crate) async fn drive(runtime: &Runtime, ctx: &mut Ctx, now: &mut Time) -> Option<Change> {
    let (run, span, traced) = (ctx.run.clone(), ctx.span(), OpenSpan::run(ctx));
    let outcome = run.unless_aborted(execute(runtime, ctx).instrument(span)).await;
    run.mark_ended();
    let started_at = std::mem::replace(now, runtime.clock.now());
    let (outcome, mut traced) = (outcome?, traced);
    if let Err(fault) = &outcome
        && run.totals().retry_in.is_some()
    {
        let failure = || Err::<std::iter::Empty<_>, _>((fault.kind, &*fault.message));
        traced.iter_mut().for_each(|traced| traced.end_run(ctx.attempt, failure()));
        return None;
    }
    let change = conclude(runtime, ctx, started_at, *now, outcome);
    if let (Some(mut traced), ChangeKind::Finish(_, record)) = (traced, &change.kind) {
        let failure = record.failure().map(|failure| Err((failure.kind(), failure.message())));
        traced.end_run(ctx.attempt, failure.unwrap_or(Ok(change.arrivals.iter().map(|arrival| &arrival.artifact))));
    }
    if runtime.has_semantic_match { Box::pin(measured(runtime, ctx, change, now)).await } else { Some(change) }
}

async fn measured(runtime: &Runtime, ctx: &Ctx, mut change: Change, now: &mut Time) -> Option<Change> {
    let measured = ctx.run.unless_aborted(runtime.score_similarity(vec![&mut change])).await;
    *now = runtime.clock.now();
    measured.map(|()| change)
}

fn conclude(runtime: &Runtime, ctx: &Ctx, started_at: Time, now: Time, mut outcome: Result<Outputs, Fault>) -> Change {
    let Ctx { run, attempt: attempts, .. } = ctx;
    let (origin, lineage) = (Arc::new(run.origin()), run.lineage.clone());
    let SideOutputs { writes, turn } =
        outcome.as_mut().ok().and_then(Outputs::take_beside).map(|it| *it).unwrap_or_default();
    let metadata = run.metadata(writes, now);
    let (mut arrivals, mut outputs) = (SmallVec::<[_; 1]>::new(), SmallVec::new());
    let arrive = |artifact: AnyArtifact| {
        outputs.push(artifact.id().clone());
        arrivals.push(runtime.matcher.arrival(artifact, false));
    };
    let failure = match outcome {
        Ok(outputs) => {
            outputs.into_artifacts(&runtime.plan, run, &origin, now).for_each(arrive);
            None
        }
        Err(fault) => {
            let failure = Failure::new(origin.clone(), lineage.clone(), *attempts, fault);
            tracing::warn!(agent = failure.agent(), correlation_id = %lineage.cascade, kind = ?failure.kind(), "run failed");
            // A handler that fails must not feed itself, or another handler, for ever.
            let error = (!lineage.after_error).then(|| error_artifact(&runtime.plan, run, &origin, &failure, now));
            error.into_iter().for_each(arrive);
            Some(failure)
        }
    };
    let work = runtime.release_run(run, failure.is_some());
    let (gate, is_reentry) = ((run.gate - runtime.plan.agents[run.agent_id].gates.start) as u16, run.is_reentry);
    let (finished_at, attempts) = (now, *attempts);
    let record =
        RunRecord { origin, lineage, outputs, started_at, finished_at, attempts, gate, is_reentry, failure, metadata };
    let decided_subject =
        turn.map(|turn| turn.decided_subject(runtime, run, arrivals.iter().map(|arrival| &arrival.artifact)));
    let withheld = runtime.matcher.withheld_among(&arrivals);
    Change { arrivals, withheld, decided_subject, kind: ChangeKind::Finish(run.key, record), work }
}
