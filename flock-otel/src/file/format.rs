//! The table of a trace file, and how one is told from other databases.

use std::path::Path;
use std::time::{Duration, SystemTime};

use flock_core::BoxError;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"FlTr");
const VERSION: i32 = 2;

/// The large columns are last, so that a scan of the others does not read them.
const SCHEMA: &str = "
CREATE TABLE spans (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id TEXT NOT NULL,
    span_id TEXT NOT NULL,
    parent_id TEXT,
    depth INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT,
    correlation_id TEXT,
    started_at TEXT NOT NULL,
    start_us INTEGER NOT NULL,
    duration_ms REAL NOT NULL,
    visibility TEXT NOT NULL,
    content_visibility TEXT NOT NULL,
    links TEXT NOT NULL,
    error TEXT,
    attributes TEXT NOT NULL,
    output_ids TEXT,
    gist TEXT,
    input TEXT,
    request TEXT,
    output TEXT
) STRICT;
";

/// It rewrites no row, however large the file is. The price is that these columns come after the large ones.
const FROM_FORMAT_1: &str = "
ALTER TABLE spans ADD COLUMN output_ids TEXT;
ALTER TABLE spans ADD COLUMN gist TEXT;
ALTER TABLE spans ADD COLUMN request TEXT;
";

/// For a table of spans, by their traces, their ids and their runs.
pub(super) fn indexes(table: &str) -> String {
    format!(
        r#"CREATE INDEX IF NOT EXISTS {table}_by_trace ON {table} (trace_id);
        CREATE INDEX IF NOT EXISTS {table}_by_id ON {table} (span_id);
        CREATE INDEX IF NOT EXISTS {table}_by_run ON {table} (json_extract(attributes, '$."flock.run.id"'))
            WHERE kind = 'run';"#
    )
}

pub(super) fn micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros().try_into().unwrap_or(i64::MAX)
}

pub(super) fn moment(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().unwrap_or_default())
}

pub(super) fn open_to_write(path: &Path) -> Result<Connection, BoxError> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut options = std::fs::OpenOptions::new();
    // It holds payloads of every visibility.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Closing a file that exists would release the locks that another flock of this process has on it.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let is_empty = |it: &Connection| it.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0));
    if is_empty(&connection)? {
        connection.pragma_update(None, "auto_vacuum", "FULL")?;
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if is_empty(&transaction)? {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    if format_of(&transaction)? == 1 {
        transaction.execute_batch(FROM_FORMAT_1)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    transaction.execute_batch(&indexes("spans"))?;
    transaction.commit()?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    connection.pragma_update(None, "journal_size_limit", 4 << 20)?;
    Ok(connection)
}

/// It leaves an older format as it is.
pub(super) fn open_to_read(path: &Path) -> Result<Connection, BoxError> {
    let open = || {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        format_of(&connection).map(|_| connection)
    };
    open().map_err(|error| format!("cannot read the trace file {}: {error}", path.display()).into())
}

fn format_of(connection: &Connection) -> Result<i32, BoxError> {
    let read = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    match (read("application_id")?, read("user_version")?) {
        (APPLICATION_ID, known @ 1..=VERSION) => Ok(known),
        (APPLICATION_ID, other) => {
            Err(format!("it has format {other}, and this Flock knows {VERSION}; upgrade Flock or move the file").into())
        }
        _ => Err("it is another kind of database; choose another path".into()),
    }
}
