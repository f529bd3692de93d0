//! Reads the spans that one caller may see. Whatever is hidden looks as if it did not exist.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flock_core::BoxError;
use flock_core::unstable::Access;
use flock_core::unstable::trace::read_visibility;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, Row, named_params};
use serde_json::Value;

use super::format::{micros, open_to_read};
use super::{Export, Settings, Table, TraceFile};
use crate::recorder::Sinks;

const MAX_SPANS: usize = 5000;
/// Beyond this, the spans of one trace come without payloads.
const MAX_PAYLOAD_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(1);

/// The first moment, and the first after the end.
pub type Period = (Option<SystemTime>, Option<SystemTime>);

/// Which traces to list.
#[allow(missing_docs)]
pub struct TraceFilter {
    pub correlation_id: Option<String>,
    pub agent: Option<String>,
    pub failed: bool,
    pub min_duration_ms: f64,
    pub period: Period,
    pub limit: usize,
    pub offset: usize,
}

/// The visible part of a trace.
#[allow(missing_docs)]
pub struct TraceSummary {
    pub trace_id: String,
    pub name: String,
    pub started_at: SystemTime,
    pub duration_ms: f64,
    pub span_count: u32,
    pub error_count: u32,
    pub correlation_id: Option<String>,
}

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
    pub failed: bool,
}

/// A span with as much of its content as the caller may see.
#[allow(missing_docs)]
pub struct StoredSpan {
    pub timing: Timing,
    pub error: Option<String>,
    pub attributes: Value,
    pub input: Value,
    pub output: Value,
}

const TIMING: &str = "trace_id, span_id, parent_id, links, name, kind, agent, start_us, duration_ms, error NOT NULL";

/// A flock's trace file, for one caller. Its reads block.
pub struct Traces {
    sinks: Arc<Sinks>,
    caller: Access,
}

impl Traces {
    /// `None` if the flock has no trace file.
    pub fn of(caller: &Access) -> Option<Self> {
        let sinks = (caller.recorder()? as Arc<dyn Any + Send + Sync>).downcast::<Sinks>().ok()?;
        sinks.file.is_some().then(|| Self { sinks, caller: caller.clone() })
    }

    fn file(&self) -> Result<&TraceFile, BoxError> {
        Ok(self.sinks.file.as_ref().ok_or("the flock has no trace file")?)
    }

    /// With all that has ended so far, unless the disk is far behind.
    fn open(&self) -> Result<Connection, BoxError> {
        self.file()?.queue.catch_up(PATIENCE);
        open_to_read(&self.file()?.path)
    }

    /// With the SQL function `sees(visibility)`.
    fn open_for_caller(&self) -> Result<Connection, BoxError> {
        let (connection, caller) = (self.open()?, self.caller.clone());
        connection.create_scalar_function("sees", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            let stored = call.get_raw(0).as_str().unwrap_or_default();
            Ok(caller.is_unrestricted() || caller.sees(&read_visibility(stored)))
        })?;
        Ok(connection)
    }

    /// Newest first.
    pub fn list(&self, filter: &TraceFilter) -> Result<Vec<TraceSummary>, BoxError> {
        let sql = "
            WITH page AS MATERIALIZED (
                SELECT trace_id, min(start_us) AS start, count(*) AS spans, count(error) AS errors, min(seq) AS first,
                    (max(start_us + round(duration_ms * 1000)) - min(start_us)) / 1000 AS millis
                FROM spans WHERE sees(visibility) GROUP BY trace_id
                HAVING start >= :since AND start < :until AND errors >= :failed AND millis >= :millis
                    AND (:agent IS NULL OR max(agent IS :agent))
                    AND (:cascade IS NULL OR max(correlation_id IS :cascade))
                ORDER BY start DESC, first DESC LIMIT :limit OFFSET :offset)
            SELECT trace_id, start, millis, spans, errors,
                (SELECT name FROM spans WHERE trace_id = page.trace_id AND sees(visibility)
                    ORDER BY start_us, depth, seq LIMIT 1),
                (SELECT correlation_id FROM spans WHERE trace_id = page.trace_id AND sees(visibility)
                    AND correlation_id NOT NULL ORDER BY start_us, depth, seq LIMIT 1)
            FROM page ORDER BY start DESC, first DESC";
        let ((since, until), signed) = (range(filter.period), |count: usize| i64::try_from(count).unwrap_or(i64::MAX));
        let parameters = named_params! {
            ":since": since, ":until": until, ":failed": filter.failed, ":millis": filter.min_duration_ms,
            ":agent": filter.agent, ":cascade": filter.correlation_id,
            ":limit": signed(filter.limit), ":offset": signed(filter.offset),
        };
        let summary = |row: &Row<'_>| {
            let (trace_id, start, duration_ms, span_count, error_count, name, correlation_id) = row.try_into()?;
            let started_at = moment(start);
            Ok(TraceSummary { trace_id, name, started_at, duration_ms, span_count, error_count, correlation_id })
        };
        Ok(self.open_for_caller()?.prepare(sql)?.query_map(parameters, summary)?.collect::<Result<_, _>>()?)
    }

    /// The spans of a trace in the order of their starts, and whether spans or payloads had to be left out.
    pub fn spans(&self, trace_id: &str) -> Result<(Vec<StoredSpan>, bool), BoxError> {
        let sql = format!(
            "SELECT {TIMING}, attributes,
                iif(kind = 'run' OR sees(content_visibility), error, attributes ->> '$.\"error.type\"') AS message,
                iif(kind = 'run' OR sees(content_visibility), input, NULL) AS input,
                iif(sees(content_visibility), output, NULL) AS output
            FROM spans WHERE seq = ?"
        );
        // Sorted apart, so that the sort does not hold every payload.
        let order = "SELECT seq FROM spans WHERE trace_id = ? AND sees(visibility) ORDER BY start_us, depth, seq";
        let mut connection = self.open_for_caller()?;
        let snapshot = connection.transaction()?;
        let (mut order, mut one) = (snapshot.prepare(order)?, snapshot.prepare(&sql)?);
        let (mut spans, mut bytes) = (Vec::new(), 0);
        for seq in order.query_map([trace_id], |row| row.get::<_, i64>(0))? {
            if spans.len() == MAX_SPANS {
                return Ok((spans, true));
            }
            spans.push(one.query_row([seq?], |row| {
                let mut payload = |column| {
                    let text: Option<String> = row.get(column)?;
                    bytes += text.as_ref().map_or(0, String::len);
                    Ok::<_, rusqlite::Error>(text.filter(|_| bytes <= MAX_PAYLOAD_BYTES).map(parse).unwrap_or_default())
                };
                let (input, output, attributes) =
                    (payload("input")?, payload("output")?, parse(row.get("attributes")?));
                Ok(StoredSpan { timing: timing(row)?, error: row.get("message")?, attributes, input, output })
            })?);
        }
        Ok((spans, bytes > MAX_PAYLOAD_BYTES))
    }

    /// The spans that started in a period.
    pub fn timings(&self, period: Period) -> Result<Vec<Timing>, BoxError> {
        let sql = format!("SELECT {TIMING} FROM spans WHERE start_us >= ? AND start_us < ? AND sees(visibility)");
        Ok(self.open_for_caller()?.prepare(&sql)?.query_map(range(period), timing)?.collect::<Result<_, _>>()?)
    }

    /// Runs SQL on every span, whatever the caller may see. The inner error is the fault of the SQL.
    pub fn query_unfiltered(&self, sql: &str) -> Result<Result<Table, String>, BoxError> {
        Ok(super::sql::run(&mut self.open()?, sql, None))
    }

    /// Every span, whatever the caller may see.
    pub fn export_unfiltered(&self) -> Result<Export, BoxError> {
        Export::new(self.open()?)
    }

    /// Changes what is recorded, and gives the result.
    pub fn settings(&self, change: impl FnOnce(&mut Settings)) -> Result<Settings, BoxError> {
        let mut settings = self.file()?.settings.write();
        change(&mut settings);
        Ok(settings.clone())
    }
}

fn range((since, until): Period) -> (i64, i64) {
    (since.map_or(0, micros), until.map_or(i64::MAX, micros))
}

fn moment(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().unwrap_or_default())
}

/// What nests deeper than serde_json reads stays text.
fn parse(json: String) -> Value {
    json.parse().unwrap_or(Value::String(json))
}

fn timing(row: &Row<'_>) -> rusqlite::Result<Timing> {
    let (trace_id, span_id, parent_id, links, name, kind, agent, start, duration_ms, failed) = row.try_into()?;
    let links = parse(links);
    let links = links.as_array().into_iter().flatten().filter_map(|link| Some(link["span_id"].as_str()?.to_owned()));
    let (links, started_at) = (links.collect(), moment(start));
    Ok(Timing { trace_id, span_id, parent_id, links, name, kind, agent, started_at, duration_ms, failed })
}
