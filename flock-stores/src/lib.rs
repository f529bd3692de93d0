//! Durable stores for Flock. Each is a [`Backend`](flock_core::store::Backend): it keeps rows, and lets one process at
//! a time write. What the rows mean, and what a restart makes of them, is in `flock-core`.

#[cfg(feature = "dapr")]
mod dapr;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "dapr")]
pub use crate::dapr::Dapr;
#[cfg(feature = "postgres")]
pub use crate::postgres::Postgres;
#[cfg(feature = "sqlite")]
pub use crate::sqlite::{Imported, PythonImport, Sqlite};

/// The version of what the stores hold. Raising it needs a migration, and a new file in tests/fixtures.
///
/// The rows of every format are valid in the next, so a store is migrated by raising its number, which keeps an older
/// Flock from misreading the new rows. PostgreSQL's tables also gain a column. That happens before the first write, and
/// never to a store that is only read.
#[cfg(any(feature = "dapr", feature = "postgres", feature = "sqlite"))]
mod format {
    pub(crate) const VERSION: i32 = 6;

    pub(crate) fn check(found: i32) -> Result<(), String> {
        if found <= VERSION {
            return Ok(());
        }
        Err(format!("it has the format {found}, and this version of Flock reads up to {VERSION}; upgrade the program"))
    }
}
