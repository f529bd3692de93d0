//! Runs an operator's SQL, which can only read, and only so much.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::path::Path;
use std::time::{Duration, Instant};

use flock_core::BoxError;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode};
use serde_json::Value;

const MAX_TIME: Duration = Duration::from_secs(2);
const MAX_ROWS: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// A whole span fits.
const MAX_VALUE_BYTES: i32 = 1 << 20;
const ONLY_READS: &str = "only one SELECT can run here, such as `SELECT name, duration_ms FROM spans`";

/// The result of a query.
#[allow(missing_docs)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub truncated: bool,
    pub elapsed: Duration,
}

/// Runs SQL on a trace file, with the value of `?1` if it has that.
pub fn query_file(path: &Path, sql: &str, parameter: Option<&str>) -> Result<Table, BoxError> {
    Ok(run(&mut super::format::open_to_read(path)?, sql, parameter)?)
}

pub(super) fn run(connection: &mut Connection, sql: &str, parameter: Option<&str>) -> Result<Table, String> {
    select(connection, sql, parameter).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => format!("the query took longer than {MAX_TIME:?}"),
        Some(ErrorCode::TooBig) => format!("a query, a value and a sorted row may have {MAX_VALUE_BYTES} bytes each"),
        Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => ONLY_READS.to_owned(),
        _ if matches!(error, Error::MultipleStatement | Error::InvalidQuery) => ONLY_READS.to_owned(),
        _ => error.to_string(),
    })
}

fn select(connection: &mut Connection, sql: &str, parameter: Option<&str>) -> rusqlite::Result<Table> {
    let started = Instant::now();
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_VALUE_BYTES)?;
    connection.set_limit(Limit::SQLITE_LIMIT_COLUMN, 100)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.progress_handler(10, Some(move || started.elapsed() > MAX_TIME))?;
    connection.authorizer(Some(|asked: AuthContext<'_>| match asked.action {
        AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => Authorization::Deny,
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }))?;
    let mut statement = connection.prepare(sql)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(Error::InvalidQuery);
    }
    let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let (mut found, mut rows, mut bytes) = (statement.query(rusqlite::params_from_iter(parameter))?, Vec::new(), 0);
    let truncated = loop {
        let Some(row) = found.next()? else { break false };
        if rows.len() == MAX_ROWS || bytes > MAX_BYTES {
            break true;
        }
        let values = (0..columns.len()).map(|column| row.get_ref(column).map(to_json));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        bytes += values.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
        rows.push(values);
    };
    Ok(Table { columns, rows, truncated, elapsed: started.elapsed() })
}

pub(super) fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(real) => real.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}
