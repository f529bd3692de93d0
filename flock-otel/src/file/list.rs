//! Finds traces, and sums each up.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::time::SystemTime;

use flock_core::BoxError;
use flock_core::unstable::trace::is_short_for;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, OptionalExtension, Row, named_params};

use super::format::moment;
use super::reader::range;
use super::view::{BY_START, IS_FAILURE, SEES_INPUT};
use super::{Period, Tokens, Traces, usage};

/// Whether the wanted id names a span, or its run, or something that it has published. `:in_json` is how that id ends a
/// string of JSON, which spares most spans the parsing.
const NAMES_SPAN: &str = r#"(names(span_id)
    OR instr(attributes, :in_json)
        AND (names(attributes ->> '$."flock.run.id"') OR names(attributes ->> '$."flock.artifact.id"'))
    OR instr(output_ids, :in_json) AND sees(content_visibility)
        AND EXISTS (SELECT 1 FROM json_each(output_ids) WHERE names(value)))"#;
const NAMES_CALL: &str = r#"(instr(attributes, :in_json) AND names(attributes ->> '$."flock.call.id"'))"#;

/// Which traces to list.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct TraceFilter {
    /// Of a trace, a span, a cascade, a call, a run or an artifact: whole, or in its short form.
    pub id: Option<String>,
    pub correlation_id: Option<String>,
    pub agent: Option<String>,
    pub failed: bool,
    pub min_duration_ms: f64,
    pub period: Period,
    pub order: TraceOrder,
    pub limit: usize,
    pub offset: usize,
}

/// Which traces come first.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum TraceOrder {
    Newest,
    Longest,
}

/// The visible part of a trace.
#[allow(missing_docs)]
pub struct TraceSummary {
    pub trace_id: String,
    pub name: String,
    pub gist: Option<String>,
    pub started_at: SystemTime,
    pub duration_ms: f64,
    pub span_count: u32,
    pub error_count: u32,
    pub cancelled_runs: u32,
    pub is_running: bool,
    /// Whether a publish was refused, or a run has failed and was not retried.
    pub has_failed: bool,
    pub tokens: Tokens,
    pub correlation_id: Option<String>,
    /// The span that the filter's `id` names.
    pub found_span_id: Option<String>,
}

impl Traces {
    /// One page of those that pass the filter.
    pub fn list(&self, filter: &TraceFilter) -> Result<Vec<TraceSummary>, BoxError> {
        let view = self.view(|_| false)?;
        let (wanted, caller) = (filter.id.clone().unwrap_or_default(), self.caller.clone());
        view.create_scalar_function("names", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            let id = call.get_raw(0).as_str().ok().filter(|id| id.ends_with(&wanted));
            Ok(id.is_some_and(|id| is_short_for(&wanted, id) || caller.cascade_name(&id.into()) == wanted))
        })?;
        let in_json = filter.id.as_deref().map(|id| serde_json::Value::from(id).to_string()[1..].to_owned());
        let order = match filter.order {
            TraceOrder::Newest => "start DESC",
            TraceOrder::Longest => "millis DESC, start DESC",
        };
        let sql = format!(
            "SELECT trace_id, min(start_us) AS start, count(*), sum(is_error) AS errors, max(is_running),
                (max(start_us + round(duration_ms * 1000)) - min(start_us)) / 1000 AS millis
            FROM visible GROUP BY trace_id
            HAVING start >= :since AND start < :until AND errors >= :failed AND millis >= :millis
                AND (:agent IS NULL OR max(agent IS :agent))
                AND (:cascade IS NULL OR max(correlation_id IS :cascade))
                AND (:in_json IS NULL OR trace_id IN (
                    SELECT trace_id FROM visible
                    WHERE :in_json NOT NULL
                        AND (names(trace_id) OR names(correlation_id) OR {NAMES_CALL} OR {NAMES_SPAN})))
            ORDER BY {order}, min(seq) DESC LIMIT :limit OFFSET :offset"
        );
        let ((since, until), signed) = (range(filter.period), |count: usize| i64::try_from(count).unwrap_or(i64::MAX));
        let parameters = named_params! {
            ":since": since, ":until": until, ":failed": filter.failed, ":millis": filter.min_duration_ms,
            ":agent": filter.agent, ":cascade": filter.correlation_id, ":in_json": in_json,
            ":limit": signed(filter.limit), ":offset": signed(filter.offset),
        };
        let mut page = view.prepare(&sql)?;
        let summaries = page.query_map(parameters, |row| summarize(&view, row, in_json.as_deref()))?;
        Ok(summaries.collect::<Result<_, _>>()?)
    }
}

fn summarize(view: &Connection, row: &Row<'_>, in_json: Option<&str>) -> rusqlite::Result<TraceSummary> {
    let (trace_id, start, span_count, error_count, is_running, duration_ms): (String, _, _, u32, _, _) =
        row.try_into()?;
    let first = |column: &str, condition: &str| {
        let sql =
            format!("SELECT {column} FROM visible WHERE trace_id = ? AND {condition} ORDER BY {BY_START} LIMIT 1");
        view.prepare_cached(&sql)?.query_row([&trace_id], |row| row.get::<_, String>(0)).optional()
    };
    let (has_failed, cancelled_runs) = endings(view, &trace_id)?;
    Ok(TraceSummary {
        name: first("name", "TRUE")?.unwrap_or_default(),
        gist: first("gist", &format!("gist NOT NULL AND kind IN ('publish', 'run') AND {SEES_INPUT}"))?,
        correlation_id: first("correlation_id", "correlation_id NOT NULL")?,
        has_failed,
        cancelled_runs,
        tokens: usage::by_run(view, &trace_id)?.into_values().sum(),
        found_span_id: in_json.map(|id| span_named(view, &trace_id, id)).transpose()?.flatten(),
        started_at: moment(start),
        trace_id,
        duration_ms,
        span_count,
        error_count,
        is_running,
    })
}

/// Whether the trace has a failure that stands, and how many of its runs were cancelled.
fn endings(view: &Connection, trace_id: &str) -> rusqlite::Result<(bool, u32)> {
    let sql = format!(
        "SELECT max({IS_FAILURE}), sum(kind = 'run' AND error NOT NULL AND NOT is_error AND NOT is_retried)
        FROM visible WHERE trace_id = ?"
    );
    view.prepare_cached(&sql)?.query_row([trace_id], |row| row.try_into())
}

/// Of a run it is the last span, and of a call the first.
fn span_named(view: &Connection, trace_id: &str, in_json: &str) -> rusqlite::Result<Option<String>> {
    let of_trace = "SELECT span_id FROM visible WHERE trace_id = :trace";
    let sql = format!(
        "SELECT coalesce(
            ({of_trace} AND {NAMES_SPAN} ORDER BY is_running DESC, seq DESC LIMIT 1),
            ({of_trace} AND {NAMES_CALL} ORDER BY {BY_START} LIMIT 1))"
    );
    view.prepare_cached(&sql)?.query_row(named_params! { ":trace": trace_id, ":in_json": in_json }, |row| row.get(0))
}
