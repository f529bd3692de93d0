//! A backend in memory.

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
    contents: Arc<Mutex<Contents>>,
    epoch: AtomicU64,
}

#[derive(Debug, Default)]
struct Contents {
    tables: [Rows; 2],
    work: BTreeMap<String, String>,
    epoch: u64,
    last_batch: i64,
    last_position: i64,
}

#[derive(Debug, Default)]
struct Rows {
    by_position: BTreeMap<i64, Row>,
    by_id: HashMap<String, Vec<i64>>,
    by_cascade: HashMap<String, Vec<i64>>,
}

impl MemoryBackend {
    /// An empty backend.
    pub fn new() -> Self {
        Self::default()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    fn as_leader(&self) -> Result<MutexGuard<'_, Contents>, Deposed> {
        Some(self.contents()).filter(|contents| contents.epoch == self.epoch.load(Ordering::Relaxed)).ok_or(Deposed)
    }
}

impl Clone for MemoryBackend {
    fn clone(&self) -> Self {
        Self { contents: self.contents.clone(), epoch: AtomicU64::default() }
    }
}

impl Backend for MemoryBackend {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        {
            let mut contents = self.contents();
            contents.epoch += 1;
            self.epoch.store(contents.epoch, Ordering::Relaxed);
        }
        self.work().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        let Contents { tables, work, last_batch, last_position, .. } = &mut *self.as_leader()?;
        for (table, rows) in tables.iter_mut().zip([batch.artifacts, batch.records]) {
            for row in rows {
                let position = *last_position + 1;
                table.by_id.entry(row.id.clone()).or_default().push(position);
                table.by_cascade.entry(row.cascade.clone()).or_default().push(position);
                table.by_position.insert(position, Row { position, ..row });
                *last_position = position;
            }
        }
        batch.done_work.iter().for_each(|key| drop(work.remove(key)));
        work.extend(batch.new_work.into_iter().map(|new| (new.key, new.data)));
        *last_batch = batch.number;
        Ok(())
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        Ok(self.as_leader()?.last_batch)
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        let contents = self.contents();
        let Rows { by_position, by_id, by_cascade } = &contents.tables[table as usize];
        let (keys, index) =
            if filter.cascades.is_empty() { (&filter.ids, by_id) } else { (&filter.cascades, by_cascade) };
        let listed: BTreeSet<_> = keys.iter().filter_map(|key| index.get(key)).flatten().collect();
        let rows: Box<dyn DoubleEndedIterator<Item = &Row>> = if keys.is_empty() {
            Box::new(
                by_position
                    .range(filter.positions.start..filter.positions.end.max(filter.positions.start))
                    .map(|(_, row)| row),
            )
        } else {
            Box::new(listed.into_iter().filter_map(|position| by_position.get(position)))
        };
        let rows = if filter.newest_first { Box::new(rows.rev()) } else { rows };
        Ok(rows.filter(|row| filter.admits(row)).take(filter.limit).cloned().collect())
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        Ok(self.contents().work.iter().map(|(key, data)| Work { key: key.clone(), data: data.clone() }).collect())
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        for Rows { by_position, by_id, by_cascade } in &mut self.as_leader()?.tables {
            let positions = cascades.iter().filter_map(|cascade| by_cascade.remove(cascade)).flatten();
            positions.for_each(|position| drop(by_position.remove(&position)));
            by_id.retain(|_, positions| positions.iter().any(|position| by_position.contains_key(position)));
        }
        Ok(())
    }
}
