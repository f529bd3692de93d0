//! Answers queries from a backend's rows.

use std::fmt::Display;
use std::ops::Range;

use super::rows::{self, FAILED, STATE, SUCCEEDED, TURN};
use super::{DurableStore, PAGE_SIZE, PendingWork};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Filter, Query, Row, RunQuery, Scan, StateEntry, Table, Work};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

pub(in crate::store) fn to_strings(values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

pub(in crate::store) fn time_range(since: Option<Time>, until: Option<Time>) -> Range<i64> {
    since.map_or(0, Time::unix_micros)..until.map_or(i64::MAX, Time::unix_micros)
}

impl DurableStore {
    pub(crate) async fn select(&self, table: Table, mut filter: Filter) -> Result<Vec<Row>> {
        // No row contains NUL, and a database may reject it in a query.
        let Filter { ids, kinds, agents, cascades, id_endings, cascade_endings, .. } = &mut filter;
        for list in [ids, kinds, agents, cascades, id_endings, cascade_endings] {
            let was_empty = list.is_empty();
            list.retain(|value| !value.contains('\0'));
            // An emptied list would allow every row, where it should allow none.
            if list.is_empty() && !was_empty {
                return Ok(Vec::new());
            }
        }
        self.backend.select(table, filter).await.map_err(Error::Store)
    }

    /// Reads every row that passes `filter`, a page at a time. The filter's limit only sizes the first page.
    pub(crate) fn pages(&self, table: Table, filter: Filter) -> Pages<'_> {
        Pages { store: self, table, next_filter: Some(Filter { limit: filter.limit.clamp(1, PAGE_SIZE), ..filter }) }
    }

    pub(super) async fn rows_by_ids(&self, ids: &[&ArtifactId], filter: Filter) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        for ids in ids.chunks(PAGE_SIZE) {
            found.extend(self.select(Table::Artifacts, Filter { ids: to_strings(ids), ..filter.clone() }).await?);
        }
        Ok(sorted_and_deduped(found))
    }

    /// This board's artifacts with these ids, oldest first.
    pub(crate) async fn artifacts_by_ids(&self, ids: &[&ArtifactId]) -> Result<Vec<AnyArtifact>> {
        let rows = self.rows_by_ids(ids, Filter { own_board: true, ..Filter::default() }).await?;
        let found = self.load_artifacts(rows).await?;
        Ok(found.into_iter().map(|artifact| self.parse_if_known(artifact)).collect())
    }

    /// Parses the payload if its type is known. A payload that fails to parse stays JSON, so that only the callers who
    /// need its value get the error.
    pub(crate) fn parse_if_known(&self, artifact: AnyArtifact) -> AnyArtifact {
        let info = self.types.get(&artifact.header().lineage.workflow()).and_then(|it| it.get(artifact.type_name()));
        info.and_then(|info| artifact.parse_as(info).ok()).unwrap_or(artifact)
    }

    pub(in crate::store) async fn scan(&self, query: &Query) -> Result<Scan> {
        let mut scan = Scan::new(query);
        if query.ids.as_ref().is_some_and(Vec::is_empty) {
            scan.finish();
        } else if let Some(id) = &query.after {
            let rows = self.select(Table::Artifacts, Filter { ids: to_strings([id]), ..Filter::default() }).await?;
            let cursor = rows.first().ok_or_else(|| Error::UnknownArtifact(id.clone()))?;
            scan.pass(query, cursor.position..cursor.position + 1);
        }
        Ok(scan)
    }

    /// Lets the backend apply the conditions that it can, and checks the others here.
    pub(in crate::store) async fn next_page(&self, query: &Query, scan: &mut Scan) -> Result<Vec<AnyArtifact>> {
        let remaining = scan.remaining;
        let filter = Filter { own_board: query.own_board, needs_payload: !query.without_values, ..Filter::default() };
        let rows = if let Some(ids) = &query.ids {
            let mut rows = self.rows_by_ids(&Vec::from_iter(ids), filter).await?;
            rows.retain(|row| scan.positions.contains(&row.position));
            if query.newest_first {
                rows.reverse();
            }
            scan.finish();
            rows
        } else {
            let limit = scan.page_size.unwrap_or(remaining.min(PAGE_SIZE));
            let endings = query.endings.as_deref().cloned().unwrap_or_default();
            let filter = Filter {
                kinds: query.types.clone(),
                agents: query.producers.clone(),
                cascades: to_strings(&query.correlation_id),
                times: time_range(query.since, query.until),
                positions: scan.positions.clone(),
                newest_first: query.newest_first,
                limit,
                id_endings: endings.of_id,
                cascade_endings: endings.of_cascade,
                ..filter
            };
            let rows = self.select(Table::Artifacts, filter).await?;
            scan.page_size = Some(next_page_size(&rows));
            match rows.last() {
                Some(last) if rows.len() == limit => scan.pass(query, last.position..last.position + 1),
                _ => scan.finish(),
            }
            rows
        };
        let admitted = self.load_artifacts(rows).await?.into_iter().filter(|artifact| query.admits(artifact));
        let parsed = |artifact| if query.without_values { artifact } else { self.parse_if_known(artifact) };
        let page: Vec<_> = admitted.take(remaining).map(parsed).collect();
        scan.remaining = scan.remaining.saturating_sub(page.len());
        Ok(page)
    }

    pub(in crate::store) async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>> {
        let limit = query.limit.unwrap_or(usize::MAX);
        let mut to_skip = query.skip;
        let mut found = Vec::new();
        let filter = Filter {
            kinds: to_strings(if query.failed { &[FAILED][..] } else { &[FAILED, SUCCEEDED] }),
            agents: query.agents.clone(),
            times: time_range(query.since, query.until),
            newest_first: query.newest_first,
            limit: limit.saturating_add(to_skip),
            ..Filter::default()
        };
        let mut pages = self.pages(Table::Records, filter);
        while found.len() < limit
            && let Some(page) = pages.next().await?
        {
            for row in &page {
                let run = rows::to_run(row)?;
                if !query.reader_sees(&run) || !query.admits_outcome(&run) {
                    continue;
                }
                if to_skip > 0 {
                    to_skip -= 1;
                    continue;
                }
                found.push(run);
                if found.len() == limit {
                    break;
                }
            }
        }
        self.load_members(found.iter().map(|run| &*run.lineage).collect()).await?;
        Ok(found)
    }

    pub(crate) async fn records_of<'a>(
        &self,
        cascades: impl IntoIterator<Item = &'a CorrelationId>,
        kinds: &[&str],
    ) -> Result<Vec<Row>> {
        self.select_in_cascades(cascades, Table::Records, Filter { kinds: to_strings(kinds), ..Filter::default() })
            .await
    }

    /// Like `select`, for more cascades than one filter should list.
    pub(super) async fn select_in_cascades<'a>(
        &self,
        cascades: impl IntoIterator<Item = &'a CorrelationId>,
        table: Table,
        filter: Filter,
    ) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        for cascades in to_strings(cascades).chunks(PAGE_SIZE) {
            found.extend(self.select(table, Filter { cascades: cascades.to_vec(), ..filter.clone() }).await?);
        }
        Ok(found)
    }

    /// The runs whose first input was in one of `cascades`. A damaged record is logged and skipped, because it must not
    /// keep a flock from starting.
    pub(crate) async fn runs_of(&self, cascades: Vec<&CorrelationId>) -> Result<Vec<RunRecord>> {
        let readable = |row| rows::to_run(row).inspect_err(|error| tracing::error!(%error, "a run is left out")).ok();
        Ok(self.records_of(cascades, &[SUCCEEDED, FAILED]).await?.iter().filter_map(readable).collect())
    }

    pub(in crate::store) async fn last_turn(&self, cascade: &CorrelationId) -> Result<Option<ArtifactId>> {
        let filter = Filter {
            cascades: to_strings([cascade]),
            kinds: to_strings([TURN]),
            newest_first: true,
            limit: 1,
            own_board: true,
            ..Filter::default()
        };
        Ok(self.select(Table::Records, filter).await?.pop().map(|row| row.id.into()))
    }

    pub(in crate::store) async fn state_entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &ReaderIdentity,
    ) -> Result<Option<StateEntry>> {
        let filter = Filter {
            cascades: to_strings([cascade]),
            ids: to_strings([key]),
            kinds: to_strings([STATE]),
            newest_first: true,
            limit: 1,
            ..Filter::default()
        };
        let mut pages = self.pages(Table::Records, filter);
        while let Some(page) = pages.next().await? {
            for row in page {
                let entry = rows::to_state_entry(row)?;
                if reader.sees(&entry.visibility) {
                    return Ok(Some(entry));
                }
            }
        }
        Ok(None)
    }

    /// The pending work of this board, and that of flocks on Temporal that use the same tables.
    pub(crate) async fn own_pending(&self) -> Result<Vec<(String, PendingWork)>> {
        let mut pending = self.pending().await?;
        pending.retain(|(key, _)| key != Work::OF_ANOTHER_BOARD);
        Ok(pending)
    }

    /// The pending work of every board that uses these tables.
    pub(crate) async fn pending(&self) -> Result<Vec<(String, PendingWork)>> {
        let work = self.backend.work().await.map_err(Error::Store)?;
        Ok(work.into_iter().map(|work| (work.key, PendingWork::parse(&work.data))).collect())
    }
}

/// A cursor over the rows that pass a filter.
pub(crate) struct Pages<'a> {
    store: &'a DurableStore,
    table: Table,
    /// `None` after the last page.
    next_filter: Option<Filter>,
}

impl Pages<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(filter) = self.next_filter.take() else { return Ok(None) };
        let page = self.store.select(self.table, filter.clone()).await?;
        if page.len() == filter.limit
            && let Some(last) = page.last()
        {
            self.next_filter = Some(Filter { limit: PAGE_SIZE, ..after_position(filter, last.position) });
        }
        Ok(Some(page))
    }
}

/// A query that needs another page passes over rows, and larger pages save round trips. Large rows keep them small.
fn next_page_size(last_page: &[Row]) -> usize {
    const MAX_PAGE_BYTES: usize = 32 << 20;
    let largest = last_page.iter().map(|row| row.payload.len()).max().unwrap_or_default();
    (4 * last_page.len()).min(MAX_PAGE_BYTES / largest.max(1)).clamp(1, PAGE_SIZE)
}

/// Sorts rows by position, and drops repeats.
pub(super) fn sorted_and_deduped(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_unstable_by_key(|row| row.position);
    rows.dedup_by_key(|row| row.position);
    rows
}

/// Narrows `filter` to the rows that follow `position` in the filter's own order.
fn after_position(filter: Filter, position: i64) -> Filter {
    let Range { start, end } = filter.positions;
    Filter { positions: if filter.newest_first { start..position } else { position + 1..end }, ..filter }
}
