//! What each agent is doing, and what the store has on record of it.

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;

use super::Reply;
use crate::extract::Caller;
use crate::wire::run::{Usage, Waiting, Withheld};

const MAX_WAITING: usize = 20;

#[derive(Serialize, JsonSchema)]
pub(super) struct Activity {
    agents: Vec<AgentActivity>,
}

/// Each count of runs is how many `/runs` lists for this agent and that state.
#[derive(Serialize, JsonSchema)]
struct AgentActivity {
    name: String,
    /// For an agent of an inner workflow, the agent that calls that. What fails here is for that one to pass on.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    running: usize,
    queued: usize,
    /// The runs that are `waiting`, for a person or a call.
    suspended: usize,
    succeeded: u64,
    /// The failures that are still open.
    failed: u64,
    mended: u64,
    cancelled: u64,
    /// That of all its runs that have ended, in whichever way.
    usage: Usage,
    /// How many groups of inputs its gates hold.
    waiting_total: usize,
    /// The oldest 20 of them.
    waiting: Vec<Waiting>,
    /// How many artifacts that it consumes are withheld.
    withheld_total: u64,
    /// The newest 20 of them, newest first.
    withheld: Vec<WithheldInCascade>,
}

#[derive(Serialize, JsonSchema)]
struct WithheldInCascade {
    #[serde(flatten)]
    withheld: Withheld,
    correlation_id: String,
}

pub(super) async fn read(caller: Caller) -> Reply<Activity> {
    // In this order, a run that ends meanwhile is not missing from both.
    let (activity, totals) = (caller.activity().await?, caller.totals().await?);
    let in_cascade = |withheld: &flock_core::Withheld| WithheldInCascade {
        withheld: withheld.into(),
        correlation_id: caller.cascade_name(withheld.correlation_id()),
    };
    let agents = caller.agents().zip(activity).zip(totals).map(|((agent, now), totals)| AgentActivity {
        name: agent.name.to_owned(),
        caller: caller.caller_of(agent.name).map(str::to_owned),
        running: now.running,
        queued: now.queued,
        suspended: now.suspended,
        succeeded: totals.succeeded,
        failed: totals.failed,
        mended: totals.mended,
        cancelled: totals.cancelled,
        usage: totals.usage.into(),
        waiting_total: now.waiting.len(),
        waiting: now.waiting.iter().take(MAX_WAITING).map(|it| Waiting::new(it, &caller)).collect(),
        withheld_total: totals.withheld_total,
        withheld: totals.withheld.iter().map(|it| in_cascade(it)).collect(),
    });
    Ok(Json(Activity { agents: agents.collect() }))
}
