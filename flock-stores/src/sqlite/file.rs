//! Opens, checks and locks the file.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use flock_core::BoxError;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::{format, sql};

/// "FLCK"
const APPLICATION_ID: i32 = 0x464c_434b;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn connect(path: &Path) -> Result<Connection, BoxError> {
    // Absolute, so that `:memory:` and `file:..` are file names like any other.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(std::path::absolute(path)?, flags).map_err(|error| match error {
        rusqlite::Error::SqliteFailure(code, _) if code.code == rusqlite::ErrorCode::CannotOpen => {
            "it is a folder, its folder does not exist, or this user may not write there".to_owned()
        }
        other => other.to_string(),
    })?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Writes nothing to a file that is not new.
pub(super) fn open(path: &Path) -> Result<Connection, BoxError> {
    let mut connection = connect(path)?;
    if is_new(&connection)? {
        connection.pragma_update(None, "journal_mode", "wal")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_new(&transaction)? {
            transaction.execute_batch(&format!(
                "{}
                 CREATE TABLE flock_work (key TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
                 CREATE TABLE flock_board (epoch BIGINT NOT NULL, batch BIGINT NOT NULL);
                 INSERT INTO flock_board VALUES (0, 0);
                 PRAGMA application_id = {APPLICATION_ID};
                 PRAGMA user_version = {};",
                sql::schema("INTEGER PRIMARY KEY", ""),
                format::VERSION
            ))?;
        }
        transaction.commit()?;
    }
    // `fullfsync` matters on macOS, whose plain sync stops at the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768")?;
    Ok(connection)
}

fn is_new(connection: &Connection) -> Result<bool, BoxError> {
    let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), \
                 EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'artifact_consumptions') \
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_one(marks, [], |row| <(i32, i32, i64, bool)>::try_from(row))? {
        (APPLICATION_ID, version, ..) => Ok(format::check(version).map(|()| false)?),
        (0, 0, 0, _) => Ok(true),
        (.., true) => Err("it is a blackboard of Python Flock; copy it into a new store with `PythonImport`".into()),
        _ => Err("it is a database of another program".into()),
    }
}

/// Raises the format of an older file, unless a newer Flock has had it since it was opened.
pub(super) fn migrate(connection: &Connection) -> Result<(), BoxError> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    format::check(version)?;
    connection.execute_batch(&sql::index_of_record_ids(""))?;
    if version < format::VERSION {
        connection.pragma_update(None, "user_version", format::VERSION)?;
    }
    Ok(())
}

/// The system lets go of it when the process ends, however that happens.
pub(super) fn lock_beside(path: &Path) -> Result<File, BoxError> {
    let file = File::options().create(true).append(true).open(path.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err("another flock drives it; to read it meanwhile, use `Flock::reader`".into())
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
