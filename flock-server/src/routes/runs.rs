//! Lists runs, and reads one.

use axum::Json;
use axum::http::StatusCode;
use flock_core::store::RunQuery;
use flock_core::unstable::RunState;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::extract::{Caller, Params, Segment};
use crate::python::boolean;
use crate::refusal::Refusal;
use crate::wire::filter::{cascade_named, page_size, period};
use crate::wire::run::Run;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RunParams {
    agent: Option<String>,
    correlation_id: Option<String>,
    /// Any of these states. Without one, every success and failure. Inner runs that are `failed` are left out, unless
    /// there is an `agent` or a `correlation_id`.
    state: Vec<RunState>,
    /// Leaves out reasoning and the arguments of tool calls, and shortens long messages.
    #[serde(deserialize_with = "boolean::deserialize")]
    preview: bool,
    /// Only failures, whatever has become of them. Inner runs are left out, unless `agent` or `correlation_id` names their own.
    #[serde(deserialize_with = "boolean::deserialize")]
    failed: bool,
    /// Leaves out those that ended before this ISO 8601 time.
    from: Option<String>,
    /// Only those that ended at this time or earlier.
    to: Option<String>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RunPage {
    items: Vec<Run>,
}

pub(super) async fn list(caller: Caller, Params(mut params): Params<RunParams>) -> Reply<RunPage> {
    let (since, until) = period(&params.from, &params.to)?;
    let mut query = RunQuery::new().skip(params.offset).limit(page_size(params.limit)?);
    query = params.agent.into_iter().fold(query, RunQuery::agent);
    query = cascade_named(&params.correlation_id, &caller).await?.into_iter().fold(query, RunQuery::correlation_id);
    query = since.into_iter().fold(query, RunQuery::since);
    query = until.into_iter().fold(query, RunQuery::until);
    params.state.sort_unstable();
    params.state.dedup();
    let runs = caller.list_runs(if params.failed { query.failed() } else { query }, &params.state).await?;
    let mut items = Run::all(&runs, &caller).await?;
    if params.preview {
        items.iter_mut().for_each(Run::reduce_to_preview);
    }
    Ok(Json(RunPage { items }))
}

pub(super) async fn one(caller: Caller, Segment(id): Segment) -> Reply<RunPage> {
    let runs = caller.run(&id.trim().to_ascii_lowercase().into()).await?;
    if runs.is_empty() {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such run"));
    }
    Ok(Json(RunPage { items: Run::all(&runs, &caller).await? }))
}
