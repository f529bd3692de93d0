//! Every route, with what the OpenAPI document says about it.

mod activity;
mod agents;
mod artifacts;
mod budget;
mod cascades;
mod events;
mod ids;
mod inbox;
mod lanes;
mod metrics;
mod missing_inputs;
mod outcome;
mod publishing;
mod runs;
mod summaries;
#[cfg(feature = "traces")]
mod traces;
mod types;

use std::sync::Arc;

use axum::extract::State;
use axum::middleware::{from_fn, from_fn_with_state, map_response_with_state};
use axum::routing::get;
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::Serialize;

use self::events::following;
pub(crate) use self::events::following::EVENT_STREAM;
use crate::extract::Caller;
use crate::openapi::{self, Operation};
use crate::overridable::overridable;
use crate::python::constants::HEALTH_STATUS;
use crate::refusal::Refusal;
use crate::server::Shared;
use crate::wire::artifact::Envelope;
use crate::wire::filter::FilterParams;
use crate::wire::inbox::Question;
use crate::wire::preview::PreviewParams;
use crate::{idempotency, outgoing, traceparent};

pub(crate) type Reply<T> = Result<Json<T>, Refusal>;

#[rustfmt::skip]
fn operations() -> Vec<Operation> {
    use Operation as Op;
    vec![
        Op::post("/api/v1/artifacts", "Publish an artifact", publishing::publish)
            .body::<publishing::Publication>().reply::<publishing::Accepted>(),
        Op::post("/api/v1/artifacts/sync", "Publish, and wait for the cascade", publishing::publish_and_wait)
            .body::<publishing::AwaitedPublication>().reply::<outcome::Outcome>(),
        Op::post("/api/v1/artifacts/stream", "Publish, and follow what descends from it", following::of_publish)
            .query::<events::following::FollowParams>().body::<publishing::Publication>().media_type(EVENT_STREAM),
        Op::get("/api/v1/artifacts", "List artifacts", artifacts::list)
            .query::<artifacts::ListParams>().reply::<artifacts::ArtifactPage>(),
        Op::get("/api/v1/artifacts/summary", "Count artifacts", summaries::of_artifacts)
            .query::<FilterParams>().reply::<summaries::ArtifactSummary>(),
        Op::get("/api/v1/artifacts/{id}", "Read an artifact", artifacts::one)
            .query::<PreviewParams>().reply::<Envelope>(),
        Op::get("/api/v1/artifacts/{id}/thumbnail", "Read a small copy of its first image", artifacts::thumbnail)
            .media_type("image/*"),
        Op::get("/api/v1/artifacts/{id}/lineage", "List what an artifact was made from", artifacts::lineage)
            .query::<PreviewParams>().reply::<artifacts::Lineage>(),
        Op::get("/api/v1/artifacts/{id}/events", "Follow what descends from an artifact", following::of_artifact)
            .query::<events::following::FollowParams>().media_type(EVENT_STREAM),
        Op::get("/api/v1/artifacts/{id}/usage", "Add up what its descendants have used", artifacts::usage)
            .reply::<artifacts::ArtifactUsage>(),
        Op::get("/api/v1/artifacts/{id}/explain", "Say why agents did or did not fire on it", artifacts::explain)
            .query::<artifacts::ExplainParams>().reply::<artifacts::Explanations>(),
        Op::get("/api/v1/correlations/{id}/status", "Read the state of a cascade", cascades::status)
            .reply::<cascades::Status>(),
        Op::post("/api/v1/correlations/{id}/cancel", "Cancel a cascade", cascades::cancel)
            .reply::<cascades::Status>(),
        Op::post("/api/v1/correlations/{id}/retry", "Start its failed runs again", cascades::retry)
            .body::<cascades::Retry>().reply::<cascades::Retried>(),
        Op::post("/api/v1/correlations/{id}/rerun", "Run it again as a new cascade", cascades::rerun)
            .body::<cascades::Rerun>().reply::<cascades::Status>(),
        Op::get("/api/v1/inbox", "List the questions that wait for people, oldest first", inbox::list)
            .query::<inbox::InboxParams>().reply::<inbox::InboxPage>(),
        Op::get("/api/v1/inbox/{id}", "Read an open question", inbox::one)
            .query::<PreviewParams>().reply::<Question>(),
        Op::post("/api/v1/inbox/{id}/answer", "Answer a question, or approve or deny a tool call", inbox::answer)
            .body::<inbox::Answer>().reply::<Envelope>(),
        Op::get("/api/v1/missing-inputs", "List what gates lack from outside, oldest first", missing_inputs::list)
            .query::<missing_inputs::MissingInputParams>().reply::<missing_inputs::MissingInputPage>(),
        Op::get("/api/v1/missing-inputs/{id}", "Read one that is still missing", missing_inputs::one)
            .query::<PreviewParams>().reply::<missing_inputs::MissingInput>(),
        Op::post("/api/v1/missing-inputs/{id}/answer", "Publish it, for that item alone", missing_inputs::answer)
            .body::<inbox::Answer>().reply::<Envelope>(),
        Op::post("/api/v1/budget/reset", "Begin the flock's own budget anew; for the operator", budget::reset)
            .reply::<budget::BudgetReset>(),
        Op::get("/api/v1/agents", "List the agents", agents::list)
            .reply::<agents::Agents>(),
        Op::post("/api/v1/agents/{name}/run", "Run an agent once", agents::run)
            .body::<agents::Invocation>().reply::<agents::Outputs>(),
        Op::get("/api/v1/agents/{name}/history-summary", "Count what it produced and consumed", summaries::of_agent)
            .query::<FilterParams>().reply::<summaries::AgentSummary>(),
        Op::get("/api/v1/agents/{name}/lanes", "List the subjects of its decisions, by option", lanes::list)
            .query::<lanes::LaneParams>().reply::<lanes::Lanes>(),
        Op::get("/api/v1/activity", "Read what the agents are doing, and have done", activity::read)
            .reply::<activity::Activity>(),
        Op::get("/api/v1/runs", "List runs, newest first", runs::list)
            .query::<runs::RunParams>().reply::<runs::RunPage>(),
        Op::get("/api/v1/runs/{id}", "Read each try at a run, newest first", runs::one)
            .reply::<runs::RunPage>(),
        Op::get("/api/v1/ids/{text}", "Find what has this id, or an id that ends so", ids::find)
            .reply::<ids::FoundIds>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces", "List traces, or find them by any id", traces::list::read)
            .query::<traces::list::TraceParams>().reply::<traces::list::TracePage>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces/stats", "Sum up spans by operation, time and dependency", traces::stats::read)
            .query::<traces::stats::StatsParams>().reply::<traces::stats::TraceStats>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces/{id}", "Read the spans of a trace", traces::spans::of_trace)
            .query::<traces::spans::SpanParams>().reply::<traces::spans::Trace>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces/spans/{id}", "Read the payloads of a span", traces::spans::payloads)
            .reply::<traces::spans::SpanPayloads>(),
        #[cfg(feature = "traces")]
        Op::post("/api/v1/traces/query", "Read spans with SQL; for the operator", traces::console::query)
            .body::<traces::console::TraceQuery>().reply::<traces::console::TraceRows>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces/settings", "Read what is recorded; for the operator", traces::console::settings)
            .reply::<traces::console::TraceSettings>(),
        #[cfg(feature = "traces")]
        Op::post("/api/v1/traces/settings", "Set what is recorded; for the operator", traces::console::change_settings)
            .body::<traces::console::TraceSettings>().reply::<traces::console::TraceSettings>(),
        #[cfg(feature = "traces")]
        Op::get("/api/v1/traces/export", "Read every span as JSON Lines; for the operator", traces::console::export)
            .media_type(traces::console::JSON_LINES),
        Op::get("/api/v1/types", "List the types, with their schemas", types::list)
            .reply::<types::Types>(),
        Op::get("/api/v1/me", "Read who the caller is", types::me)
            .reply::<types::Me>(),
        Op::get("/metrics", "Read counters in the text format of Prometheus", metrics::read),
    ]
}

fn open_operations() -> Vec<Operation> {
    vec![Operation::get("/health", "Check that the flock takes work; needs no token", health).reply::<Health>()]
}

/// The routes that need an identity.
pub(crate) fn guarded(shared: &Arc<Shared>) -> Router<Arc<Shared>> {
    let document =
        async |caller: Caller| Json(openapi::document(operations().into_iter().chain(open_operations()), &caller));
    let router = Operation::router(operations()).route_layer(from_fn(traceparent::adopt));
    let router = router.route_layer(from_fn_with_state(shared.clone(), idempotency::replay));
    let router = router.route_layer(map_response_with_state(shared.outgoing.clone(), outgoing::in_pieces));
    router.route("/openapi.json", overridable(get(document))).route("/ws", overridable(get(events::upgrade)))
}

pub(crate) fn open() -> Router<Arc<Shared>> {
    Operation::router(open_operations())
}

#[derive(Serialize, JsonSchema)]
struct Health {
    /// Always `ok`. A flock that drains or has halted, or whose store fails, answers 503.
    status: &'static str,
}

async fn health(State(shared): State<Arc<Shared>>) -> Reply<Health> {
    shared.flock.check_health().await?;
    Ok(Json(Health { status: HEALTH_STATUS }))
}
