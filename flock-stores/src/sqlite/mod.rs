//! A blackboard in one SQLite file.

mod file;
mod python;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flock_core::store::{Backend, Batch, Deposed, Filter, Row, Table, Work};
use flock_core::{BoxError, Error};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, Transaction, TransactionBehavior, params, params_from_iter};

pub use self::python::{Imported, PythonImport};
use crate::sql;

/// A store in one SQLite file. One process drives it, and any number may [read](flock_core::Flock::reader) it.
#[derive(Debug)]
pub struct Sqlite(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    writer: Mutex<Connection>,
    /// Of its own, so that a query does not hold up a commit.
    reader: Mutex<Connection>,
    /// The lock file and the epoch, while this leads.
    lead: Mutex<Option<(File, i64)>>,
}

impl Sqlite {
    /// Opens the file, or creates it.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the file cannot be opened or created, or is that of another program or of a newer Flock.
    /// Such a file is left as it is.
    pub async fn open(path: impl AsRef<Path>) -> flock_core::Result<Self> {
        let path = path.as_ref().to_owned();
        let named = format!("cannot open {}", path.display());
        let opened = blocking(move || {
            let (writer, reader) = (file::open(&path)?.into(), file::connect(&path)?.into());
            Ok(Self(Arc::new(Shared { path: path.canonicalize()?, writer, reader, lead: Mutex::default() })))
        });
        opened.await.map_err(|error| Error::Store(format!("{named}: {error}").into()))
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Shared) -> Result<T, BoxError> + Send + 'static,
    ) -> Result<T, BoxError> {
        let shared = self.0.clone();
        let named = |error: BoxError| {
            if error.is::<Deposed>() { error } else { format!("{}: {error}", self.0.path.display()).into() }
        };
        blocking(move || job(&shared)).await.map_err(named)
    }
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, BoxError> {
    tokio::task::spawn_blocking(job).await?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}

impl Shared {
    /// A write that was under way when its flock was dropped may outlive the lock file, but not the epoch.
    fn as_leader<T>(&self, job: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T, BoxError> {
        let (mut writer, own) = (lock(&self.writer), lock(&self.lead).as_ref().map(|(_, epoch)| *epoch));
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if own != Some(transaction.prepare_cached("SELECT epoch FROM flock_board")?.query_one([], |row| row.get(0))?) {
            return Err(Deposed.into());
        }
        let result = job(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

/// The last task of a dropped flock may close the file late. On closing, SQLite checks that the path is still this
/// file's, checkpoints, and deletes the log by its name. With the slow part done before, it cannot delete the log of a
/// new file that has taken the path meanwhile.
impl Drop for Shared {
    fn drop(&mut self) {
        _ = lock(&self.writer).execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    }
}

impl Backend for Sqlite {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        let lead = self.run(|shared| {
            let (file, next) =
                (file::lock_beside(&shared.path)?, "UPDATE flock_board SET epoch = epoch + 1 RETURNING epoch");
            let writer = lock(&shared.writer);
            file::migrate(&writer)?;
            Ok((file, writer.query_one(next, [], |row| row.get(0))?))
        });
        let lead = lead.await?;
        *lock(&self.0.lead) = Some(lead);
        self.work().await
    }

    fn resign(&self) {
        // Closing would not do while a child process that is just being spawned has a copy of the handle.
        lock(&self.0.lead).take().into_iter().for_each(|(file, _)| _ = file.unlock());
    }

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        self.run(move |shared| shared.as_leader(|transaction| write(transaction, &batch))).await
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        self.run(|shared| Ok(lock(&shared.writer).query_one("SELECT batch FROM flock_board", [], |row| row.get(0))?))
            .await
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        self.run(move |shared| {
            // A plus keeps the index on kinds out of the plan where another is more selective.
            let is_narrow = table == Table::Artifacts && filter.ids.len() + filter.cascades.len() > 0;
            let has_index_with_kind = table == Table::Records && !filter.cascades.is_empty();
            let (query, lists) = sql::select(table, &filter, "", |column, nth, list| {
                let is_unselective = is_narrow || (list.len() > 1 && !has_index_with_kind);
                let plus = if column == "kind" && is_unselective { "+" } else { "" };
                // Given one kind and several cascades, the planner would walk all rows of that kind to save a sort.
                let spares_a_sort = column != "kind" || filter.cascades.len() <= 1;
                match list {
                    [_] if spares_a_sort => format!("{plus}{column} = ?{nth} ->> 0"),
                    _ => format!("{plus}{column} IN (SELECT value FROM json_each(?{nth}))"),
                }
            });
            let lists = lists.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
            let reader = lock(&shared.reader);
            let mut statement = reader.prepare_cached(&query)?;
            Ok(statement.query_map(params_from_iter(lists), to_row)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.run(|shared| {
            let reader = lock(&shared.reader);
            let mut statement = reader.prepare_cached("SELECT key, data FROM flock_work")?;
            Ok(statement
                .query_map([], |row| Ok(Work { key: row.get(0)?, data: row.get(1)? }))?
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        let cascades = serde_json::to_string(&cascades)?;
        let delete = |table| {
            format!("DELETE FROM {} WHERE correlation_id IN (SELECT value FROM json_each(?))", sql::name(table))
        };
        let deletes = [Table::Artifacts, Table::Records].map(delete);
        self.run(move |shared| {
            shared.as_leader(|it| deletes.iter().try_for_each(|sql| it.execute(sql, [&cascades]).map(drop)))
        })
        .await
    }
}

fn write(transaction: &Transaction<'_>, batch: &Batch) -> rusqlite::Result<()> {
    for (table, rows) in [(Table::Artifacts, &batch.artifacts), (Table::Records, &batch.records)] {
        let insert = format!("INSERT INTO {} ({}) VALUES (?, ?, ?, ?, ?, ?, ?)", sql::name(table), sql::COLUMNS);
        let mut insert = transaction.prepare_cached(&insert)?;
        for Row { id, kind, agent, cascade, at, header, payload, .. } in rows {
            insert.execute(params![id, kind, agent, cascade, at, header, payload])?;
        }
    }
    let mut delete = transaction.prepare_cached("DELETE FROM flock_work WHERE key = ?")?;
    batch.done_work.iter().try_for_each(|key| delete.execute([key]).map(drop))?;
    let mut put = transaction.prepare_cached("INSERT OR REPLACE INTO flock_work VALUES (?, ?)")?;
    batch.new_work.iter().try_for_each(|work| put.execute([&work.key, &work.data]).map(drop))?;
    transaction.prepare_cached("UPDATE flock_board SET batch = ?")?.execute([batch.number]).map(drop)
}

fn to_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
    let (position, id, kind, agent, cascade, at, header, payload) = row.try_into()?;
    Ok(Row { position, id, kind, agent, cascade, at, header, payload })
}
