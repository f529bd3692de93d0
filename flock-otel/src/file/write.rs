//! Adds spans, and drops the oldest to stay within bounds.

use flock_core::BoxError;
use flock_core::unstable::trace::{Span, SpanKind, write_visibility};
use rusqlite::{Connection, TransactionBehavior, params};
use serde_json::{Value, json};

use super::format::micros;

const FEWEST_BYTES: u64 = 1 << 20;
/// By name, since their order depends on the format in which a file began.
const COLUMNS: &str = "trace_id, span_id, parent_id, depth, name, kind, agent, correlation_id, started_at, start_us, \
    duration_ms, visibility, content_visibility, links, error, attributes, output_ids, gist, input, request, output";

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    spans: i64,
    bytes: i64,
}

impl Bounds {
    pub(crate) fn new(spans: Option<u64>, bytes: Option<u64>) -> Result<Self, String> {
        let signed = |count: u64| count.try_into().unwrap_or(i64::MAX);
        match (spans.unwrap_or(100_000), bytes.unwrap_or(256 << 20)) {
            (0, _) => Err("`max_spans` or FLOCK_TRACE_MAX_SPANS must be at least 1".to_owned()),
            (_, ..FEWEST_BYTES) => Err(format!("`max_bytes` or FLOCK_TRACE_MAX_BYTES must be at least {FEWEST_BYTES}")),
            (spans, bytes) => Ok(Self { spans: signed(spans), bytes: signed(bytes) }),
        }
    }
}

pub(super) fn append(connection: &mut Connection, spans: Vec<Span>, bounds: Bounds) -> Result<(), BoxError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    spans.into_iter().try_for_each(|span| insert(&transaction, "spans", span))?;
    transaction.execute("DELETE FROM spans WHERE seq <= (SELECT max(seq) FROM spans) - ?", [bounds.spans])?;
    let too_large = "SELECT (page_count - freelist_count) * page_size > ?
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let drop_oldest = "DELETE FROM spans WHERE seq <= (SELECT min(seq) + (max(seq) - min(seq)) / 16 FROM spans)";
    while transaction.query_row(too_large, [bounds.bytes], |row| row.get(0))?
        && transaction.execute(drop_oldest, [])? > 0
    {}
    Ok(transaction.commit()?)
}

pub(super) fn insert(connection: &Connection, table: &str, span: Span) -> Result<(), BoxError> {
    let kind = match span.kind {
        SpanKind::Publish => "publish",
        SpanKind::Run => "run",
        SpanKind::Attempt => "attempt",
        SpanKind::Model => "model",
        SpanKind::Tool => "tool",
        SpanKind::Custom => "custom",
    };
    let link = |(trace, span)| json!({ "trace_id": format!("{trace:032x}"), "span_id": format!("{span:016x}") });
    let sql = format!("INSERT INTO {table} ({COLUMNS}) VALUES (?{})", ", ?".repeat(20));
    connection.prepare_cached(&sql)?.execute(params![
        format!("{:032x}", span.trace_id),
        format!("{:016x}", span.span_id),
        span.parent_id.map(|id| format!("{id:016x}")),
        span.depth,
        span.name,
        kind,
        span.agent,
        span.correlation_id,
        format!("{:.6}", jiff::Timestamp::try_from(span.started_at)?),
        micros(span.started_at),
        span.duration.as_micros() as f64 / 1000.0,
        write_visibility(&span.visibility),
        write_visibility(&span.content_visibility),
        Value::from_iter(span.links.into_iter().map(link)).to_string(),
        span.error.map(|error| error.message),
        Value::from(span.attributes).to_string(),
        (!span.output_ids.is_empty()).then(|| Value::from(span.output_ids).to_string()),
        span.payloads.gist,
        span.payloads.input,
        span.payloads.request,
        span.payloads.output,
    ])?;
    Ok(())
}
