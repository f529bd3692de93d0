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
    /// Of a trace, a span, a cascade, a call, a run or an artifact. Of a generated id the last 8 characters or more will
    /// do, with any `@rerun` or `@call` after them.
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
    /// How many spans have failed, mended or not. One that was cancelled has not.
    error_count: u32,
    cancelled_runs: u32,
    /// Whether a span of it is under way.
    running: bool,
    /// Whether a publish was refused, or a run has failed and was not retried.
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
            cancelled_runs: trace.cancelled_runs,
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
    let filter = TraceFilter { id, correlation_id, agent, failed, min_duration_ms, period, order, limit, offset };
    let found = search(&caller, Arc::new(traces), filter).await?;
    Ok(Json(TracePage { enabled: true, items: found.into_iter().map(|it| TraceItem::new(it, &caller)).collect() }))
}

/// Takes the id as it is written, and only if no trace has that, for what else it may stand for.
async fn search(caller: &Access, traces: Arc<Traces>, filter: TraceFilter) -> Result<Vec<TraceSummary>, Refusal> {
    if let Some(found) = page(&traces, filter.clone()).await? {
        return Ok(found);
    }
    for id in other_readings(caller, filter.id.as_deref().unwrap_or_default()).await? {
        if let Some(found) = page(&traces, TraceFilter { id: Some(id), ..filter.clone() }).await? {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

/// `None` if the filter's id finds no trace on any page.
async fn page(traces: &Arc<Traces>, filter: TraceFilter) -> flock_core::Result<Option<Vec<TraceSummary>>> {
    let traces = traces.clone();
    blocking(move || {
        let page = traces.list(&filter)?;
        let is_known = !page.is_empty()
            || filter.id.is_none()
            || filter.offset > 0 && !traces.list(&TraceFilter { offset: 0, limit: 1, ..filter })?.is_empty();
        Ok(is_known.then_some(page))
    })
    .await
}

async fn other_readings(caller: &Access, written: &str) -> Result<Vec<String>, Refusal> {
    let found = caller.find_id(written).await?;
    let mut ids = match &found[..] {
        // No span names a question or a person's answer, so their traces are those of their cascade.
        [FoundId { kind: IdKind::Artifact, id, correlation_id }] => vec![id.clone(), correlation_id.clone()],
        [first, others @ ..] if others.iter().all(|other| other.id == first.id) => vec![first.id.clone()],
        // The store knows no id of a trace or a span, and may have forgotten any other. Those are in lower case.
        _ if written.trim().bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') => {
            vec![written.trim().to_ascii_lowercase()]
        }
        _ => Vec::new(),
    };
    ids.retain(|id| id != written);
    Ok(ids)
}
