//! The spans that one caller may see, ended or under way. Whatever is hidden looks as if it did not exist.
//!
//! Spans under way come from memory and never reach the file, so a crash leaves none of them behind.

use flock_core::BoxError;
use flock_core::unstable::trace::{Span, read_visibility};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::Traces;
use super::format::indexes;
use super::write::insert;

const OUTLINE: &str = "trace_id, span_id, parent_id, depth, name, kind, agent, correlation_id, start_us, duration_ms, \
    content_visibility, links, error, attributes, output_ids, gist";

/// Whether the caller may see the input and the error of a span that it sees.
pub(super) const SEES_INPUT: &str = "(kind = 'run' OR sees(content_visibility))";
/// Whether the span is a failure that stands. What goes wrong within a run may be mended there.
pub(super) const IS_FAILURE: &str = "(is_error AND kind IN ('publish', 'run') AND NOT is_retried)";
pub(super) const BY_START: &str = "start_us, depth, is_running, seq";

impl Traces {
    /// One moment of the file, with the function `sees(visibility)`, the table `under_way`, and the view `visible` of
    /// both tables without their payloads. `with_payloads` says which spans under way need those.
    pub(super) fn view(&self, with_payloads: impl Fn(&Span) -> bool) -> Result<Connection, BoxError> {
        // First, so that a span that ends meanwhile is in both places and not in neither.
        let under_way = self.caller.spans_under_way(with_payloads);
        let (connection, file, caller) = (self.open()?, self.file()?, self.caller.clone());
        connection.create_scalar_function("sees", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            let stored = call.get_raw(0).as_str().unwrap_or_default();
            Ok(caller.is_unrestricted() || caller.sees(&read_visibility(stored)))
        })?;
        let indexes = indexes("under_way");
        let (has_later, is_resumed) = (later_span("spans", "later.seq > spans.seq"), later_span("under_way", "TRUE"));
        connection.execute_batch(&format!(
            r#"PRAGMA temp_store = MEMORY;
            BEGIN;
            CREATE TEMP TABLE under_way AS SELECT * FROM spans LIMIT 0;
            {indexes}
            CREATE TEMP VIEW visible AS
                SELECT seq, FALSE AS is_running, {OUTLINE},
                    iif(error IS NULL, FALSE, attributes ->> '$."error.type"' IS NOT 'cancelled') AS is_error,
                    iif(error IS NULL OR kind != 'run', FALSE,
                        attributes ->> '$."flock.run.retried"' NOT NULL OR {has_later} OR {is_resumed}) AS is_retried
                FROM spans WHERE sees(visibility)
                UNION ALL SELECT rowid, TRUE, {OUTLINE}, FALSE, FALSE FROM under_way WHERE sees(visibility);"#
        ))?;
        for span in under_way.into_iter().filter_map(|span| file.admit(span)) {
            insert(&connection, "under_way", span)?;
        }
        let has_ended = "EXISTS (SELECT 1 FROM spans WHERE spans.span_id = under_way.span_id)";
        connection.execute(&format!("DELETE FROM under_way WHERE {has_ended}"), [])?;
        Ok(connection)
    }
}

/// Whether the caller sees a span in `table` of the same run as the row of `spans`. It may be in any trace, since a
/// store keeps no trace ids.
fn later_span(table: &str, is_later: &str) -> String {
    format!(
        r#"EXISTS (SELECT 1 FROM {table} AS later
            WHERE later.kind = 'run' AND {is_later} AND later.correlation_id = spans.correlation_id
                AND json_extract(later.attributes, '$."flock.run.id"') = spans.attributes ->> '$."flock.run.id"'
                AND sees(later.visibility))"#
    )
}
