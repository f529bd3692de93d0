//! A backend that keeps its rows in memory, for tests and as an example to read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::{Backend, Batch, Deposed, Filter, Row, Table, Work};
use crate::BoxError;

/// A [`Backend`] in memory, to test restarts with. Clones share the rows, and the last to lead takes over.
#[derive(Debug, Default)]
pub struct MemoryBackend {
    database: Arc<Mutex<Database>>,
    /// The fencing token from this handle's last `lead`. The handle may write while it equals the database's.
    epoch: AtomicU64,
}

#[derive(Debug, Default)]
struct Database {
    /// Indexed by [`Table`].
    tables: [IndexedTable; 2],
    work: BTreeMap<String, String>,
    /// Raised by each `lead`.
    epoch: u64,
    last_batch: i64,
    last_position: i64,
}

#[derive(Debug, Default)]
struct IndexedTable {
    by_position: BTreeMap<i64, Row>,
    by_id: HashMap<String, Vec<i64>>,
    by_cascade: HashMap<String, Vec<i64>>,
}

impl MemoryBackend {
    /// An empty backend.
    pub fn new() -> Self {
        Self::default()
    }

    fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock()
    }

    fn lock_as_leader(&self) -> Result<MutexGuard<'_, Database>, Deposed> {
        let database = self.database();
        if database.epoch == self.epoch.load(Ordering::Relaxed) { Ok(database) } else { Err(Deposed) }
    }
}

impl Clone for MemoryBackend {
    fn clone(&self) -> Self {
        Self { database: self.database.clone(), epoch: AtomicU64::default() }
    }
}

impl Backend for MemoryBackend {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        {
            let mut database = self.database();
            database.epoch += 1;
            self.epoch.store(database.epoch, Ordering::Relaxed);
        }
        self.work().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        let Database { tables, work, last_batch, last_position, .. } = &mut *self.lock_as_leader()?;
        for (table, rows) in tables.iter_mut().zip([batch.artifacts, batch.records]) {
            for row in rows {
                let position = *last_position + 1;
                table.by_id.entry(row.id.clone()).or_default().push(position);
                table.by_cascade.entry(row.cascade.clone()).or_default().push(position);
                table.by_position.insert(position, Row { position, ..row });
                *last_position = position;
            }
        }
        for key in &batch.done_work {
            work.remove(key);
        }
        work.extend(batch.new_work.into_iter().map(|new| (new.key, new.data)));
        *last_batch = batch.number;
        Ok(())
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        Ok(self.lock_as_leader()?.last_batch)
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        let database = self.database();
        let IndexedTable { by_position, by_id, by_cascade } = &database.tables[table as usize];
        let (keys, index) =
            if filter.cascades.is_empty() { (&filter.ids, by_id) } else { (&filter.cascades, by_cascade) };
        let indexed_positions: BTreeSet<_> = keys.iter().filter_map(|key| index.get(key)).flatten().collect();
        let rows: Box<dyn DoubleEndedIterator<Item = &Row>> = if keys.is_empty() {
            // `BTreeMap::range` panics if the end is below the start.
            let end = filter.positions.end.max(filter.positions.start);
            Box::new(by_position.range(filter.positions.start..end).map(|(_, row)| row))
        } else {
            Box::new(indexed_positions.into_iter().filter_map(|position| by_position.get(position)))
        };
        let rows = if filter.newest_first { Box::new(rows.rev()) } else { rows };
        Ok(rows.filter(|row| filter.admits(row)).take(filter.limit).cloned().collect())
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        Ok(self.database().work.iter().map(|(key, data)| Work { key: key.clone(), data: data.clone() }).collect())
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        for IndexedTable { by_position, by_id, by_cascade } in &mut self.lock_as_leader()?.tables {
            for position in cascades.iter().filter_map(|cascade| by_cascade.remove(cascade)).flatten() {
                by_position.remove(&position);
            }
            by_id.retain(|_, positions| positions.iter().any(|position| by_position.contains_key(position)));
        }
        Ok(())
    }
}
