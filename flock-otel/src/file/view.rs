//! The spans that one caller may see, ended or under way. Whatever is hidden looks as if it did not exist.
//!
//! Spans under way come from memory and never reach the file, so a crash leaves none of them behind.

use flock_core::BoxError;
use flock_core::unstable::trace::{Span, read_visibility};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::Traces;
use super::write::insert;

const OUTLINE: &str = "trace_id, span_id, parent_id, depth, name, kind, agent, correlation_id, start_us, duration_ms, \
    content_visibility, links, error, attributes, output_ids, gist";

/// Whether the caller may see the input and the error of a span that it sees.
pub(super) const SEES_INPUT: &str = "(kind = 'run' OR sees(content_visibility))";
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
        connection.execute_batch(&format!(
            "PRAGMA temp_store = MEMORY;
            BEGIN;
            CREATE TEMP TABLE under_way AS SELECT * FROM spans LIMIT 0;
            CREATE INDEX under_way_by_trace ON under_way (trace_id);
            CREATE INDEX under_way_by_id ON under_way (span_id);
            CREATE TEMP VIEW visible AS
                SELECT seq, FALSE AS is_running, {OUTLINE} FROM spans WHERE sees(visibility)
                UNION ALL SELECT rowid, TRUE, {OUTLINE} FROM under_way WHERE sees(visibility);"
        ))?;
        for span in under_way.into_iter().filter_map(|span| file.admit(span)) {
            insert(&connection, "under_way", span)?;
        }
        let has_ended = "EXISTS (SELECT 1 FROM spans WHERE spans.span_id = under_way.span_id)";
        connection.execute(&format!("DELETE FROM under_way WHERE {has_ended}"), [])?;
        Ok(connection)
    }
}
