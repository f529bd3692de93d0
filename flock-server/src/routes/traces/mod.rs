//! The spans in the flock's trace file.

pub(super) mod console;
pub(super) mod stats;

use std::collections::HashSet;

use axum::Json;
use axum::http::StatusCode;
use flock_core::unstable::Access;
use flock_core::{BoxError, Error};
use flock_otel::unstable::{StoredSpan, TraceFilter, TraceSummary, Traces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::Reply;
use crate::extract::{Caller, Params, Segment};
use crate::python::boolean;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::wire::filter::{cascade_named, page_size, period};

/// A read may scan the whole file, on a thread that stores need too.
static READERS: Semaphore = Semaphore::const_new(4);

fn recorded(caller: &Access) -> Result<Traces, Refusal> {
    let fix = "this flock records no traces: start it with FLOCK_AUTO_TRACE=true and FLOCK_TRACE_FILE=true";
    Traces::of(caller).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, fix))
}

async fn blocking<T: Send + 'static>(read: impl FnOnce() -> Result<T, BoxError> + Send + 'static) -> Result<T, Error> {
    let permit = READERS.acquire().await;
    let task = tokio::task::spawn_blocking(move || (read(), drop(permit)).0);
    Ok(task.await.map_err(BoxError::from)??)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TraceParams {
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
    /// Only those that started at this time or earlier.
    to: Option<String>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct TracePage {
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
    started_at: Moment,
    duration_ms: f64,
    span_count: u32,
    error_count: u32,
    /// Of its first span that has one.
    correlation_id: Option<String>,
}

pub(super) async fn list(caller: Caller, Params(params): Params<TraceParams>) -> Reply<TracePage> {
    let TraceParams { correlation_id, agent, failed, min_duration_ms, from, to, limit, offset } = params;
    let (period, limit) = (period(&from, &to)?, page_size(limit)?);
    let min_duration_ms = Some(min_duration_ms.unwrap_or(0.0)).filter(|millis| *millis >= 0.0);
    let min_duration_ms =
        min_duration_ms.ok_or_else(|| Refusal::malformed(["query", "min_duration_ms"], "it must be 0 or more"))?;
    let Some(traces) = Traces::of(&caller) else { return Ok(Json(TracePage { enabled: false, items: Vec::new() })) };
    let correlation_id = cascade_named(&correlation_id, &caller).await?.map(|id| id.to_string());
    let filter = TraceFilter { correlation_id, agent, failed, min_duration_ms, period, limit, offset };
    let item = |TraceSummary { trace_id, name, started_at, duration_ms, span_count, error_count, correlation_id }| {
        let started_at = Moment(started_at);
        let correlation_id = Option::map(correlation_id, |id: String| caller.cascade_name(&id.into()));
        TraceItem { trace_id, name, started_at, duration_ms, span_count, error_count, correlation_id }
    };
    let items = blocking(move || traces.list(&filter)).await?.into_iter().map(item).collect();
    Ok(Json(TracePage { enabled: true, items }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Trace {
    /// In the order of their starts.
    spans: Vec<Span>,
    /// Whether spans after the first 5,000, or payloads after the first 16 MiB, were left out.
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Span {
    span_id: String,
    /// Only an operator is told of a parent that is not among the spans.
    parent_id: Option<String>,
    name: String,
    /// `publish`, `run`, `model`, `tool` or `custom`.
    kind: String,
    agent: Option<String>,
    started_at: Moment,
    /// From the start of the first span.
    offset_ms: f64,
    duration_ms: f64,
    error: Option<String>,
    #[schemars(with = "Map<String, Value>")]
    attributes: Value,
    /// Null if it was not recorded, or is hidden from the caller, like `output`.
    input: Value,
    output: Value,
}

pub(super) async fn one(caller: Caller, Segment(id): Segment) -> Reply<Trace> {
    let traces = recorded(&caller)?;
    let (spans, truncated) = blocking(move || traces.spans(&id)).await?;
    let start = spans.first().ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "trace not found"))?.timing.started_at;
    let visible: HashSet<_> = spans.iter().map(|span| span.timing.span_id.clone()).collect();
    let span = |StoredSpan { timing, error, attributes, input, output }| Span {
        span_id: timing.span_id,
        parent_id: timing.parent_id.filter(|parent| caller.is_unrestricted() || visible.contains(parent)),
        name: timing.name,
        kind: timing.kind,
        agent: timing.agent,
        started_at: Moment(timing.started_at),
        offset_ms: timing.started_at.duration_since(start).unwrap_or_default().as_micros() as f64 / 1000.0,
        duration_ms: timing.duration_ms,
        error,
        attributes,
        input,
        output,
    };
    Ok(Json(Trace { spans: spans.into_iter().map(span).collect(), truncated }))
}
