//! Reads, cancels, retries and reruns one cascade.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use flock_core::store::Query;
use flock_core::{Error, FailureKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reply;
use super::publishing::check_room;
use crate::extract::{Body, Caller, Segment};
use crate::python;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::wire::call::Call;
use crate::wire::filter::MAX_PAGE;
use crate::wire::run::{Failure, Usage, Waiting, Withheld};

/// Where a cascade stands. The state is that of the whole, and the rest covers what the caller may see.
#[derive(Serialize, JsonSchema)]
pub(super) struct Status {
    correlation_id: String,
    /// `active` (also while a gate waits), `completed`, `failed`, `cancelled` or `not_found`.
    state: &'static str,
    has_pending_work: bool,
    /// Without those of its calls.
    artifact_count: usize,
    /// The failures that no retry has mended.
    error_count: usize,
    started_at: Option<Moment>,
    last_activity_at: Option<Moment>,
    /// How many runs are queued or executing.
    active_runs: usize,
    /// The oldest 500.
    waiting: Vec<Waiting>,
    /// The oldest 500.
    failures: Vec<Failure>,
    /// The oldest 500.
    withheld: Vec<Withheld>,
    /// The other cascades whose cancellation has stopped work that a gate had paired with this one's. The first 500.
    stopped_by: Vec<String>,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun_of: Option<RerunOf>,
    /// Only if the cascade is the call of an inner workflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    inner: Option<Call>,
}

/// What a cascade runs again.
#[derive(Serialize, JsonSchema)]
struct RerunOf {
    correlation_id: String,
    /// The agents that it is run again from.
    from: Vec<String>,
    /// The ids of the old artifacts that have another value here.
    replaced: Vec<String>,
    /// The ids of the old publishes that answered something which is made anew. They are awaited anew.
    left_out: Vec<String>,
    /// How many of the old publishes are yet to be repeated.
    publishes_left: usize,
}

impl RerunOf {
    fn new(rerun: &flock_core::RerunOf, caller: &Caller) -> Self {
        Self {
            correlation_id: caller.cascade_name(rerun.cascade()),
            from: rerun.agents().to_vec(),
            replaced: rerun.replaced().iter().map(ToString::to_string).collect(),
            left_out: rerun.left_out().iter().map(ToString::to_string).collect(),
            publishes_left: rerun.publishes_left(),
        }
    }
}

pub(super) async fn status(caller: Caller, Segment(correlation_id): Segment) -> Reply<Status> {
    let cascade = caller.cascade_named(&correlation_id).await?;
    let status = match caller.status(cascade.clone()).await {
        Err(Error::UnknownCascade(_)) => None,
        status => Some(status?),
    };
    let artifacts = caller.headers(Query::new().correlation_id(cascade)).await?;
    let runs = status.iter().flat_map(|status| status.runs());
    let times =
        artifacts.iter().map(|it| it.created_at()).chain(runs.flat_map(|it| [it.started_at(), it.finished_at()]));
    let waiting = status.as_ref().map_or(&[][..], |status| status.waiting());
    let failures = || status.iter().flat_map(|status| status.failures());
    let state = python::status::state_name(status.as_ref().map(|status| status.state()));
    Ok(Json(Status {
        state,
        has_pending_work: state == python::status::ACTIVE || !waiting.is_empty(),
        artifact_count: artifacts.len(),
        error_count: failures().count(),
        started_at: times.clone().min().map(Moment),
        last_activity_at: times.max().map(Moment),
        active_runs: status.as_ref().map_or(0, |status| status.active_runs()),
        waiting: waiting.iter().take(MAX_PAGE).map(|it| Waiting::new(it, &caller)).collect(),
        failures: failures().take(MAX_PAGE).map(Into::into).collect(),
        withheld: status.iter().flat_map(|it| it.withheld()).take(MAX_PAGE).map(Into::into).collect(),
        stopped_by: status
            .iter()
            .flat_map(|it| it.stopped_by())
            .take(MAX_PAGE)
            .map(|id| caller.cascade_name(id))
            .collect(),
        usage: status.as_ref().map(|status| status.usage()).unwrap_or_default().into(),
        rerun_of: status.as_ref().and_then(|status| status.rerun_of()).map(|rerun| RerunOf::new(rerun, &caller)),
        inner: artifacts.first().and_then(|first| caller.call_of_artifact(first)).map(|site| Call::new(site, &caller)),
        correlation_id,
    }))
}

pub(super) async fn cancel(caller: Caller, Segment(id): Segment) -> Reply<Status> {
    caller.cancel(caller.cascade_named(&id).await?).await?;
    status(caller, Segment(id)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Retry {
    /// By default every failed run that the caller may see.
    run_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Retried {
    /// The ids of the runs that have started again.
    retried: Vec<String>,
}

pub(super) async fn retry(
    caller: Caller,
    Segment(id): Segment,
    Body(Retry { run_id }, _room): Body<Retry>,
) -> Reply<Retried> {
    let cascade = caller.cascade_named(&id).await?;
    let status = caller.status(cascade.clone()).await?;
    let (mut retried, mut refused) = (Vec::new(), None);
    check_room(&caller)?;
    for failure in status.failures() {
        let id = failure.run_id().to_string();
        if run_id.as_ref().map_or(failure.kind() != FailureKind::Predicate, |wanted| *wanted == id) {
            match caller.flock().retry(failure).await {
                Err(error @ Error::NotRetryable { .. }) => refused = Some(error.to_string()),
                Err(Error::Cancelled(cascade)) => {
                    return Err(Error::Cancelled(caller.cascade_name(&cascade).into()).into());
                }
                started => started.map(|()| retried.push(id))?,
            }
        }
    }
    let goes_on = run_id.is_none() && status.rerun_of().is_some_and(|rerun| rerun.publishes_left() > 0);
    if goes_on {
        caller.continue_rerun_in_background(&cascade);
    } else if retried.is_empty() {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            refused.unwrap_or("there is no such failed run to retry".into()),
        ));
    }
    Ok(Json(Retried { retried }))
}

/// With neither field, everything runs again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rerun {
    /// The agents to execute again, with what follows from them.
    #[serde(default)]
    from: Vec<String>,
    /// New values, by the id of their artifact. What follows from them executes again.
    #[serde(default)]
    replace: BTreeMap<String, serde_json::Value>,
}

/// Gives the status of the new cascade.
pub(super) async fn rerun(
    caller: Caller,
    Segment(id): Segment,
    Body(Rerun { from, replace }, _room): Body<Rerun>,
) -> Reply<Status> {
    check_room(&caller)?;
    let replacements = replace.into_iter().map(|(id, value)| (id.into(), value)).collect();
    let again = caller.begin_rerun(caller.cascade_named(&id).await?, &from, replacements).await?;
    caller.continue_rerun_in_background(&again);
    status(caller, Segment(again.to_string())).await
}
