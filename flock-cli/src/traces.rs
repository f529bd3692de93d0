//! Reads the trace file.

use std::process::ExitCode;

use flock_otel::unstable::query_file;
use serde_json::Value;

use crate::Exit;
use crate::arguments::Traces;
use crate::terminal::{print, table, tell};

const NEWEST: &str = "
    SELECT trace_id, min(started_at) AS started_at, name, count(*) AS spans,
        count(error) FILTER (WHERE attributes ->> '$.\"error.type\"' IS NOT 'cancelled') AS errors, correlation_id
    FROM spans GROUP BY trace_id ORDER BY 2 DESC LIMIT 20";
const ONE: &str = "
    SELECT printf('%*s%s', 2 * min(depth, 20), '', name) || CASE
            WHEN attributes ->> '$.\"flock.run.waiting\"' THEN ', until it waits for a person'
            WHEN attributes ->> '$.\"flock.run.calling\"' THEN ', until it waits for a workflow'
            WHEN attributes ->> '$.\"flock.tool.suspended\"' THEN ', until its run waits'
            ELSE '' END AS span,
        round((start_us - min(start_us) OVER ()) / 1000.0, 1) AS start_ms, round(duration_ms, 1) AS took_ms, error
    FROM spans WHERE ?1 IN (trace_id, correlation_id) ORDER BY start_us, depth";

pub(crate) fn show(Traces { id, path, sql, export }: Traces) -> Exit {
    if !path.exists() {
        return Err(
            format!("there is no {}: run with FLOCK_AUTO_TRACE=true FLOCK_TRACE_FILE=true", path.display()).into()
        );
    }
    if export {
        return match flock_otel::export_json_lines(path, std::io::stdout().lock()) {
            Err(flock_core::Error::Other(cause)) => Err(cause),
            outcome => Ok(outcome.map(|_| ExitCode::SUCCESS)?),
        };
    }
    let found = query_file(&path, sql.as_deref().unwrap_or(if id.is_some() { ONE } else { NEWEST }), id.as_deref())?;
    if let Some(id) = id.filter(|_| found.rows.is_empty()) {
        return Err(format!("no trace and no cascade has the id `{id}`").into());
    }
    if found.truncated {
        tell(format_args!("These are only the first {} rows.", found.rows.len()));
    }
    let cell = |value: &Value| {
        value.as_str().map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, String::from)
    };
    let rows = found.rows.iter().map(|row| row.iter().map(cell).collect());
    print(table(&Vec::from_iter([found.columns].into_iter().chain(rows))))
}
