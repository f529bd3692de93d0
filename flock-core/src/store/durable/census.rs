//! Keeps the census of a durable store: it reads each record once, and all of them again after a prune.

use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSet;

use super::rows::{self, ABORTED, CANCELLED, FAILED, SUCCEEDED, WITHHELD};
use super::run_ends::to_end;
use super::{DurableStore, PAGE_SIZE};
use crate::store::{Census, Filter, Row, Table};
use crate::{CorrelationId, Result};

#[derive(Default)]
pub(super) struct CachedCensus {
    /// Its lock is held while it is brought up to date. A request that is dropped leaves its progress to the next.
    progress: tokio::sync::Mutex<Option<Progress>>,
    /// Changes with each prune.
    prune_mark: AtomicU64,
}

struct Progress {
    census: Census,
    cancelled: HashSet<CorrelationId>,
    prune_mark: u64,
    /// The first and the last row that were read. Another board's prune sets no mark, but will hardly spare both.
    first: Option<Row>,
    last: Option<Row>,
}

/// It names no kinds, so that a read goes by position alone, and ends at the last row of any kind.
fn rows_from(position: i64, limit: usize) -> Filter {
    Filter { positions: position..i64::MAX, limit, needs_payload: false, ..Filter::default() }
}

impl Progress {
    fn new(prune_mark: u64) -> Self {
        Self { census: Census::that_only_grows(), cancelled: HashSet::default(), prune_mark, first: None, last: None }
    }

    fn add(&mut self, row: Row) {
        if let Err(error) = self.count(&row) {
            tracing::error!(%error, "a record is left out");
        }
        self.census.end = row.position + 1;
        self.first.get_or_insert_with(|| row.clone());
        self.last = Some(row);
    }

    fn count(&mut self, row: &Row) -> Result<()> {
        let Self { census, cancelled, .. } = self;
        match &*row.kind {
            SUCCEEDED | FAILED | ABORTED => census.add_run(to_end(row)?.as_ref(), |id| cancelled.contains(id)),
            WITHHELD => census.add_withheld(row.position, &rows::to_withheld(row)?),
            CANCELLED => {
                let cascade = CorrelationId::from(&row.cascade);
                cancelled.insert(cascade.clone());
                census.note_cancelled(&cascade, |id| cancelled.contains(id));
            }
            _ => {}
        }
        Ok(())
    }
}

impl DurableStore {
    /// Has the census begin anew, unless it has had this mark of a prune.
    pub(crate) fn set_prune_mark(&self, mark: u64) {
        self.census.prune_mark.store(mark, Ordering::Relaxed);
    }

    pub(in crate::store) async fn census<R>(&self, read: impl FnOnce(&Census) -> R) -> Result<R> {
        let mut cached = self.census.progress.lock().await;
        let prune_mark = self.census.prune_mark.load(Ordering::Relaxed);
        let progress = cached.get_or_insert_with(|| Progress::new(prune_mark));
        if progress.prune_mark != prune_mark || !self.still_has([&progress.first, &progress.last]).await? {
            *progress = Progress::new(prune_mark);
        }
        let mut pages = self.pages(Table::Records, rows_from(progress.census.end, PAGE_SIZE));
        while let Some(page) = pages.next().await? {
            page.into_iter().for_each(|row| progress.add(row));
            // A store that never has to wait would otherwise keep its thread from every other task.
            tokio::task::yield_now().await;
        }
        Ok(read(&progress.census))
    }

    /// A backend may give the position of a removed row to a new one.
    async fn still_has(&self, rows: [&Option<Row>; 2]) -> Result<bool> {
        for row in rows.into_iter().flatten() {
            if self.select(Table::Records, rows_from(row.position, 1)).await?.first() != Some(row) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
