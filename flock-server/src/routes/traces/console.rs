//! What only an operator may do with traces, since it reads every span or changes what is recorded.

use axum::Json;
use axum::body::Body as RawBody;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use flock_core::Error;
use flock_core::unstable::Access;
use flock_otel::unstable::{Settings, Table, Traces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{blocking, recorded};
use crate::extract::{Body, Caller};
use crate::refusal::Refusal;
use crate::routes::Reply;

pub(crate) const JSON_LINES: &str = "application/x-ndjson";

fn for_operator(caller: &Access) -> Result<Traces, Refusal> {
    if !caller.is_unrestricted() {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "this reaches every span, so it needs the operator's token"));
    }
    recorded(caller)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TraceQuery {
    /// One SELECT, in the dialect of SQLite, on the table `spans`. It may take 2 seconds.
    sql: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct TraceRows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    /// Whether there are more than these 1,000 rows or 8 MiB.
    truncated: bool,
    elapsed_ms: f64,
}

pub(crate) async fn query(caller: Caller, body: Result<Body<TraceQuery>, Refusal>) -> Reply<TraceRows> {
    let (traces, Body(TraceQuery { sql }, _room)) = (for_operator(&caller)?, body?);
    let table = blocking(move || traces.query_unfiltered(&sql)).await?;
    let Table { columns, rows, truncated, elapsed } = table.map_err(Refusal::bad_request)?;
    Ok(Json(TraceRows { columns, rows, truncated, elapsed_ms: elapsed.as_micros() as f64 / 1000.0 }))
}

/// What the trace file records, until the process ends. A field that a request leaves out stays as it is.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TraceSettings {
    capture_payloads: Option<bool>,
    /// Only these agents, unless it is empty.
    include: Option<Vec<String>>,
    /// Never these agents.
    exclude: Option<Vec<String>>,
}

fn reply(traces: &Traces, change: impl FnOnce(&mut Settings)) -> Reply<TraceSettings> {
    let Settings { capture_payloads, include, exclude } = traces.settings(change).map_err(Error::from)?;
    Ok(Json(TraceSettings { capture_payloads: Some(capture_payloads), include: Some(include), exclude: Some(exclude) }))
}

pub(crate) async fn settings(caller: Caller) -> Reply<TraceSettings> {
    reply(&for_operator(&caller)?, |_| {})
}

pub(crate) async fn change_settings(
    caller: Caller,
    body: Result<Body<TraceSettings>, Refusal>,
) -> Reply<TraceSettings> {
    let (traces, Body(mut wanted, _room)) = (for_operator(&caller)?, body?);
    for names in wanted.include.iter_mut().chain(&mut wanted.exclude) {
        names.sort_unstable();
        names.dedup();
        if let Some(name) = names.iter().find(|name| caller.agents().all(|agent| agent.name != *name)) {
            return Err(Refusal::bad_request(Error::UnknownAgent(name.clone()).to_string()));
        }
    }
    reply(&traces, |Settings { capture_payloads, include, exclude }| {
        *capture_payloads = wanted.capture_payloads.unwrap_or(*capture_payloads);
        wanted.include.into_iter().for_each(|names| *include = names);
        wanted.exclude.into_iter().for_each(|names| *exclude = names);
    })
}

pub(crate) async fn export(caller: Caller) -> Result<impl IntoResponse, Refusal> {
    let traces = for_operator(&caller)?;
    let export = blocking(move || traces.export_unfiltered()).await?;
    let lines = futures_util::stream::try_unfold(export, |mut export| {
        blocking(move || Ok(export.next().transpose()?.map(|lines| (lines, export))))
    });
    let headers =
        [(header::CONTENT_TYPE, JSON_LINES), (header::CONTENT_DISPOSITION, "attachment; filename=\"traces.jsonl\"")];
    Ok((headers, RawBody::from_stream(lines)))
}
