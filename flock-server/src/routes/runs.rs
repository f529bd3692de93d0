//! What agents have done, and are doing.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use flock_core::store::RunQuery;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::extract::{Caller, Params};
use crate::python::boolean;
use crate::server::Shared;
use crate::wire::filter::{cascade_named, page_size, period};
use crate::wire::run::{Run, Usage, Waiting};

const MAX_WAITING: usize = 20;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RunParams {
    agent: Option<String>,
    correlation_id: Option<String>,
    /// Only those that failed. Inner runs are left out, unless `agent` or `correlation_id` names their own.
    #[serde(deserialize_with = "boolean::deserialize")]
    failed: bool,
    /// Only those that ended at this ISO 8601 time or later.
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

pub(super) async fn list(caller: Caller, Params(params): Params<RunParams>) -> Reply<RunPage> {
    let (since, until) = period(&params.from, &params.to)?;
    let mut query = RunQuery::new().newest_first().skip(params.offset).limit(page_size(params.limit)?);
    query = params.agent.into_iter().fold(query, RunQuery::agent);
    query = cascade_named(&params.correlation_id, &caller).await?.into_iter().fold(query, RunQuery::correlation_id);
    query = since.into_iter().fold(query, RunQuery::since);
    query = until.into_iter().fold(query, RunQuery::until);
    let runs = caller.runs(if params.failed { query.failed() } else { query }).await?;
    Ok(Json(RunPage { items: Run::all(&runs, &caller).await? }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Activity {
    agents: Vec<AgentActivity>,
}

#[derive(Serialize, JsonSchema)]
struct AgentActivity {
    name: String,
    /// For an agent of an inner workflow, the agent that calls that. What fails here is for that one to pass on.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    running: usize,
    queued: usize,
    /// Since the server was made, like `failed` and `usage`.
    succeeded: u64,
    failed: u64,
    usage: Usage,
    /// How many groups of inputs its gates hold.
    waiting_total: usize,
    /// The oldest 20 of them.
    waiting: Vec<Waiting>,
}

pub(super) async fn activity(caller: Caller, State(shared): State<Arc<Shared>>) -> Reply<Activity> {
    let ended = shared.tally.seen_by(&caller).by_agent;
    let agents = caller.agents().zip(caller.activity().await?).map(|(agent, now)| {
        let ended = ended.get(agent.name).copied().unwrap_or_default();
        AgentActivity {
            name: agent.name.to_owned(),
            caller: caller.caller_of(agent.name).map(str::to_owned),
            running: now.running,
            queued: now.queued,
            succeeded: ended.succeeded,
            failed: ended.failed,
            usage: ended.usage.into(),
            waiting_total: now.waiting.len(),
            waiting: now.waiting.iter().take(MAX_WAITING).map(|it| Waiting::new(it, &caller)).collect(),
        }
    });
    Ok(Json(Activity { agents: agents.collect() }))
}
