//! Lists traces, and finds them by any id.

use std::sync::Arc;

use axum::Json;
use flock_core::unstable::{Access, FoundId, IdKind};
use flock_otel::unstable::{TraceFilter, TraceOrder, TraceSummary, Traces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TraceUsage, blocking, period};
use crate::extract::{Caller, Params};
use crate::python::boolean;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::routes::Reply;
use crate::wire::filter::{cascade_named, page_size};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TraceParams {
    /// Of a trace, a span, a cascade, a call, a run or an artifact. Of a generated id the last 8 characters will do,
    /// with any `@rerun` or `@call` after them.
    id: Option<String>,
    correlation_id: Option<String>,
    /// Only those in which this agent ran.
    agent: Option<String>,
    /// Only those with a span that failed.
    #[serde(deserialize_with = "boolean::deserialize")]
    failed: bool,
    #[schemars(range(min = 0))]
    min_duration_ms: Option<f64>,
    /// Only those that started at this ISO 8601 time or later.
    from: Option<String>,
    /// Only those that started at this time or earlier. One without a fraction includes its whole second.
    to: Option<String>,
    sort: TraceSort,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    offset: usize,
}

/// By `start` the newest comes first, and by `duration` the longest.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum TraceSort {
    #[default]
    Start,
    Duration,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TracePage {
    /// Whether the flock records traces.
    enabled: bool,
    items: Vec<TraceItem>,
}

/// The part of a trace that the caller may see.
#[derive(Serialize, JsonSchema)]
struct TraceItem {
    trace_id: String,
    /// Of its first span.
    name: String,
    /// The beginning of what was first published, as one line. Null if payloads are not recorded.
    gist: Option<String>,
    started_at: Moment,
    duration_ms: f64,
    span_count: u32,
    /// How many spans have failed, mended or not.
    error_count: u32,
    /// Whether a span of it is under way.
    running: bool,
    /// Whether a publish was refused, or a run has failed and was not retried within this trace.
    has_failure: bool,
    usage: Option<TraceUsage>,
    /// Of its first span that has one.
    correlation_id: Option<String>,
    /// The span that `id` names: that span, the last of that run, the first of that call, or the one that published
    /// that artifact.
    found_span_id: Option<String>,
}

impl TraceItem {
    fn new(trace: TraceSummary, caller: &Access) -> Self {
        Self {
            trace_id: trace.trace_id,
            name: trace.name,
            gist: trace.gist,
            started_at: Moment(trace.started_at),
            duration_ms: trace.duration_ms,
            span_count: trace.span_count,
            error_count: trace.error_count,
            running: trace.is_running,
            has_failure: trace.has_failed,
            usage: TraceUsage::of(trace.tokens),
            correlation_id: trace.correlation_id.map(|id| caller.cascade_name(&id.into())),
            found_span_id: trace.found_span_id,
        }
    }
}

pub(crate) async fn read(caller: Caller, Params(params): Params<TraceParams>) -> Reply<TracePage> {
    let TraceParams { id, correlation_id, agent, failed, min_duration_ms, from, to, sort, limit, offset } = params;
    let (period, limit) = (period(&from, &to)?, page_size(limit)?);
    let min_duration_ms = Some(min_duration_ms.unwrap_or(0.0)).filter(|millis| *millis >= 0.0);
    let min_duration_ms =
        min_duration_ms.ok_or_else(|| Refusal::malformed(["query", "min_duration_ms"], "it must be 0 or more"))?;
    let Some(traces) = Traces::of(&caller) else { return Ok(Json(TracePage { enabled: false, items: Vec::new() })) };
    let correlation_id = cascade_named(&correlation_id, &caller).await?.map(|id| id.to_string());
    let order = match sort {
        TraceSort::Start => TraceOrder::Newest,
        TraceSort::Duration => TraceOrder::Longest,
    };
    let mut filter = TraceFilter { id, correlation_id, agent, failed, min_duration_ms, period, order, limit, offset };
    let traces = Arc::new(traces);
    let list = async |filter| {
        let traces = traces.clone();
        blocking(move || traces.list(&filter)).await
    };
    // No span names a question or a person's answer, so their traces are those of their cascade.
    if let Some(id) = &filter.id
        && list(TraceFilter { offset: 0, limit: 1, ..filter.clone() }).await?.is_empty()
        && let [FoundId { kind: IdKind::Artifact, correlation_id, .. }] = &caller.find_id(id).await?[..]
    {
        filter.id = Some(correlation_id.clone());
    }
    let items = list(filter).await?.into_iter().map(|trace| TraceItem::new(trace, &caller)).collect();
    Ok(Json(TracePage { enabled: true, items }))
}
