//! Reads the spans of one trace, and the payloads of one span.

use std::collections::HashSet;

use axum::Json;
use axum::http::StatusCode;
use flock_otel::unstable::{Content, StoredSpan, StoredTrace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{TraceUsage, blocking, recorded};
use crate::extract::{Caller, Params, Segment};
use crate::python::boolean;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::routes::Reply;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SpanParams {
    /// Leaves out every payload, which `/traces/spans/{id}` gives for one span.
    #[serde(deserialize_with = "boolean::deserialize")]
    outline: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Trace {
    /// In the order of their starts.
    spans: Vec<Span>,
    usage: Option<TraceUsage>,
    /// Whether spans after the first 5,000, or payloads after the first 16 MiB, were left out.
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Span {
    span_id: String,
    /// Only an operator is told of a parent that is not among the spans.
    parent_id: Option<String>,
    name: String,
    /// `publish`, `run`, `attempt`, `model`, `tool` or `custom`.
    kind: String,
    agent: Option<String>,
    correlation_id: Option<String>,
    /// The beginning of the input of a publish, a run or a tool, as one line.
    gist: Option<String>,
    started_at: Moment,
    /// From the start of the first span.
    offset_ms: f64,
    /// So far, if it is running.
    duration_ms: f64,
    running: bool,
    error: Option<String>,
    /// Whether it is a run that has ended in this `error` and was taken up again, in this trace or another.
    retried: bool,
    #[schemars(with = "Map<String, Value>")]
    attributes: Value,
    /// Of a run's own model calls.
    usage: Option<TraceUsage>,
    #[serde(flatten)]
    payloads: SpanPayloads,
}

/// Each is null if it was not recorded, or is hidden from the caller.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SpanPayloads {
    input: Value,
    /// What a model was sent beside the messages of `input`: `parameters`, and `tools` and `schema` or `questions`.
    request: Value,
    output: Value,
}

impl From<Content> for SpanPayloads {
    fn from(Content { input, request, output }: Content) -> Self {
        Self { input, request, output }
    }
}

pub(crate) async fn of_trace(caller: Caller, Segment(id): Segment, Params(params): Params<SpanParams>) -> Reply<Trace> {
    let traces = recorded(&caller)?;
    let StoredTrace { spans, tokens, is_truncated } = blocking(move || traces.trace(&id, !params.outline)).await?;
    let start = spans.first().ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "trace not found"))?.timing.started_at;
    let visible: HashSet<_> = spans.iter().map(|span| span.timing.span_id.clone()).collect();
    let span =
        |StoredSpan { timing, is_running, is_retried, correlation_id, gist, error, attributes, tokens, content }| {
            Span {
                span_id: timing.span_id,
                parent_id: timing.parent_id.filter(|parent| caller.is_unrestricted() || visible.contains(parent)),
                name: timing.name,
                kind: timing.kind,
                agent: timing.agent,
                correlation_id: correlation_id.map(|id| caller.cascade_name(&id.into())),
                gist,
                started_at: Moment(timing.started_at),
                offset_ms: timing.started_at.duration_since(start).unwrap_or_default().as_micros() as f64 / 1000.0,
                duration_ms: timing.duration_ms,
                running: is_running,
                error,
                retried: is_retried,
                attributes,
                usage: tokens.and_then(TraceUsage::of),
                payloads: content.into(),
            }
        };
    let spans = spans.into_iter().map(span).collect();
    Ok(Json(Trace { spans, usage: TraceUsage::of(tokens), truncated: is_truncated }))
}

pub(crate) async fn payloads(caller: Caller, Segment(id): Segment) -> Reply<SpanPayloads> {
    let traces = recorded(&caller)?;
    let content = blocking(move || traces.content(&id)).await?;
    Ok(Json(content.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "span not found"))?.into()))
}
