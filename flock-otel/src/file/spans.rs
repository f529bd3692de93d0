//! Reads spans, with as much of their content as the caller may see.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::time::SystemTime;

use flock_core::BoxError;
use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::Value;

use super::format::moment;
use super::reader::range;
use super::view::{BY_START, IS_FAILURE, SEES_INPUT};
use super::{Period, Tokens, Traces, usage};

const MAX_SPANS: usize = 5000;
/// Beyond this, the spans of one trace come without payloads.
const MAX_PAYLOAD_BYTES: usize = 16 << 20;

const TIMING: &str = "trace_id, span_id, parent_id, links, name, kind, agent, start_us, duration_ms, is_error";

/// What statistics need of a span.
#[allow(missing_docs)]
pub struct Timing {
    pub trace_id: String,
    pub span_id: String,
    pub parent_id: Option<String>,
    /// The ids of the spans that made its further inputs.
    pub links: Vec<String>,
    pub name: String,
    pub kind: String,
    pub agent: Option<String>,
    pub started_at: SystemTime,
    pub duration_ms: f64,
    /// One that was cancelled has none.
    pub has_error: bool,
    /// Whether it is a refused publish, or a run that has failed and was not retried.
    pub is_failure: bool,
}

/// What the caller may see of a span.
#[allow(missing_docs)]
pub struct StoredSpan {
    pub timing: Timing,
    pub is_running: bool,
    /// Whether it is a run that has ended in an error, and was taken up again.
    pub is_retried: bool,
    pub correlation_id: Option<String>,
    pub gist: Option<String>,
    pub error: Option<String>,
    pub attributes: Value,
    /// Of a run that has called a model.
    pub tokens: Option<Tokens>,
    pub content: Content,
}

/// The payloads of a span. Each is null if it was not recorded, or is hidden.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Content {
    pub input: Value,
    pub request: Value,
    pub output: Value,
}

/// What the caller may see of a trace.
pub struct StoredTrace {
    /// In the order of their starts.
    pub spans: Vec<StoredSpan>,
    /// Of all its spans, even if some are left out.
    pub tokens: Tokens,
    /// Whether spans or payloads had to be left out.
    pub is_truncated: bool,
}

impl Traces {
    /// It has no spans if there is no such trace.
    pub fn trace(&self, trace_id: &str, with_payloads: bool) -> Result<StoredTrace, BoxError> {
        let id = u128::from_str_radix(trace_id, 16).ok().filter(|_| with_payloads);
        let view = self.view(|span| Some(span.trace_id) == id)?;
        let by_run = usage::by_run(&view, trace_id)?;
        let mut outlines = view.prepare(&format!(
            r#"SELECT {TIMING}, {IS_FAILURE}, is_running, is_retried, correlation_id, attributes,
                iif({SEES_INPUT}, gist, NULL) AS gist,
                iif({SEES_INPUT}, error, attributes ->> '$."error.type"') AS message
            FROM visible WHERE trace_id = ? ORDER BY {BY_START} LIMIT {MAX_SPANS} + 1"#
        ))?;
        let spans = outlines.query_map([trace_id], |row| {
            let timing = timing(row)?;
            Ok(StoredSpan {
                is_running: row.get("is_running")?,
                is_retried: row.get("is_retried")?,
                correlation_id: row.get("correlation_id")?,
                gist: row.get("gist")?,
                error: row.get("message")?,
                attributes: parse(row.get("attributes")?),
                tokens: by_run.get(&timing.span_id).copied(),
                content: Content::default(),
                timing,
            })
        })?;
        let mut spans = spans.collect::<Result<Vec<_>, _>>()?;
        let (has_more, mut bytes) = (spans.drain(spans.len().min(MAX_SPANS)..).count() > 0, 0);
        for span in spans.iter_mut().filter(|_| with_payloads) {
            let texts = payloads(&view, &span.timing.span_id)?.unwrap_or_default();
            bytes += texts.iter().flatten().map(String::len).sum::<usize>();
            if bytes > MAX_PAYLOAD_BYTES {
                break;
            }
            span.content = content(texts);
        }
        let is_truncated = has_more || bytes > MAX_PAYLOAD_BYTES;
        Ok(StoredTrace { spans, tokens: by_run.into_values().sum(), is_truncated })
    }

    /// The payloads of one span, if there is such a span.
    pub fn content(&self, span_id: &str) -> Result<Option<Content>, BoxError> {
        let id = u64::from_str_radix(span_id, 16).ok();
        Ok(payloads(&self.view(|span| Some(span.span_id) == id)?, span_id)?.map(content))
    }

    /// The spans that started in a period, and have ended.
    pub fn timings(&self, period: Period) -> Result<Vec<Timing>, BoxError> {
        let sql = format!(
            "SELECT {TIMING}, {IS_FAILURE} FROM visible WHERE start_us >= ? AND start_us < ? AND NOT is_running"
        );
        Ok(self.view(|_| false)?.prepare(&sql)?.query_map(range(period), timing)?.collect::<Result<_, _>>()?)
    }
}

fn payloads(view: &Connection, span_id: &str) -> rusqlite::Result<Option<[Option<String>; 3]>> {
    let select = |table| {
        format!(
            "SELECT iif({SEES_INPUT}, input, NULL), iif({SEES_INPUT}, request, NULL),
                iif(sees(content_visibility), output, NULL)
            FROM {table} WHERE span_id = ?1 AND sees(visibility)"
        )
    };
    let mut statement = view.prepare_cached(&["spans", "under_way"].map(select).join(" UNION ALL "))?;
    statement.query_row([span_id], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?])).optional()
}

fn content(texts: [Option<String>; 3]) -> Content {
    let [input, request, output] = texts.map(|text| text.map(parse).unwrap_or_default());
    Content { input, request, output }
}

/// What nests deeper than serde_json reads stays text.
fn parse(json: String) -> Value {
    json.parse().unwrap_or(Value::String(json))
}

fn timing(row: &Row<'_>) -> rusqlite::Result<Timing> {
    let (trace_id, span_id, parent_id, links, name, kind, agent, start, duration_ms, has_error, is_failure) =
        row.try_into()?;
    let links = parse(links);
    let links = links.as_array().into_iter().flatten().filter_map(|link| Some(link["span_id"].as_str()?.to_owned()));
    let (links, started_at) = (links.collect(), moment(start));
    Ok(Timing {
        trace_id,
        span_id,
        parent_id,
        links,
        name,
        kind,
        agent,
        started_at,
        duration_ms,
        has_error,
        is_failure,
    })
}
