//! Reads the artifacts that match a query, a page at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{AnyStore, Query};
use crate::{AnyArtifact, Result};

/// How far a query has been read. It goes by positions, so it outlasts the removal of what it has passed.
pub(crate) struct Scan {
    /// The positions that have not been looked at. The end is never below the start.
    pub(super) positions: Range<i64>,
    /// How many more artifacts the query's limit allows.
    pub(super) remaining: usize,
    pub(super) has_begun: bool,
    /// In a durable store, how many rows to read next. `None` before the first page.
    pub(super) page_size: Option<usize>,
    /// In the memory store, the positions of the ids that the query lists.
    pub(super) listed: Option<BTreeSet<i64>>,
}

impl Scan {
    pub(super) fn new(query: &Query) -> Self {
        Self {
            positions: 0..i64::MAX,
            remaining: query.limit.unwrap_or(usize::MAX),
            has_begun: false,
            page_size: None,
            listed: None,
        }
    }

    /// Also reads what is committed before the scan gets there.
    pub(crate) fn with_later_commits(mut self, query: &Query) -> Self {
        if !query.newest_first {
            self.positions.end = i64::MAX;
        }
        self
    }

    pub(super) fn is_done(&self) -> bool {
        self.remaining == 0
    }

    pub(super) fn finish(&mut self) {
        self.remaining = 0;
    }

    /// Moves on to what follows these positions in the query's order.
    pub(super) fn pass(&mut self, query: &Query, passed: Range<i64>) {
        let Range { start, end } = self.positions;
        self.positions = if query.newest_first { start..passed.start } else { passed.end..end.max(passed.end) };
    }
}

impl AnyStore {
    /// Begins to read. The memory store leaves out what is committed later, so that a busy flock cannot keep the scan
    /// from ending.
    pub(crate) async fn scan(&self, query: &Query) -> Result<Scan> {
        match self {
            Self::Memory(memory) => memory.scan(query).await,
            Self::Durable(durable) => durable.scan(query).await,
        }
    }

    /// The next artifacts, which may be none. `None` after the last page.
    pub(crate) async fn next_page(&self, query: &Query, scan: &mut Scan) -> Result<Option<Vec<AnyArtifact>>> {
        if scan.is_done() {
            return Ok(None);
        }
        // A store that never has to wait would otherwise keep its thread from every other task.
        if scan.has_begun {
            tokio::task::yield_now().await;
        }
        let page = match self {
            Self::Memory(memory) => memory.next_page(query, scan),
            Self::Durable(durable) => durable.next_page(query, scan).await?,
        };
        scan.has_begun = true;
        Ok(Some(page))
    }

    pub(crate) async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        let mut scan = self.scan(query).await?;
        let mut found = Vec::new();
        while let Some(page) = self.next_page(query, &mut scan).await? {
            found.extend(page);
        }
        Ok(found)
    }
}
