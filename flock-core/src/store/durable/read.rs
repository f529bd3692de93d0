//! Answers queries from rows.

use std::fmt::Display;
use std::ops::Range;

use super::rows::{self, FAILED, STATE, SUCCEEDED, TURN};
use super::{Durable, PAGE, Pending};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::visibility::Reader;
use crate::store::{Filter, Query, Row, RunQuery, StateEntry, Table, Work};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

pub(super) fn texts(values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

pub(super) fn times(since: Option<Time>, until: Option<Time>) -> Range<i64> {
    since.map_or(0, Time::unix_micros)..until.map_or(i64::MAX, Time::unix_micros)
}

impl Durable {
    pub(crate) async fn select(&self, table: Table, mut filter: Filter) -> Result<Vec<Row>> {
        // No row has one, and a database may refuse it.
        for list in [&mut filter.ids, &mut filter.kinds, &mut filter.agents, &mut filter.cascades] {
            if list.extract_if(.., |value| value.contains('\0')).count() > 0 && list.is_empty() {
                return Ok(Vec::new());
            }
        }
        self.backend.select(table, filter).await.map_err(Error::Store)
    }

    /// Every row that passes, a page at a time. The limit is the size of the first page.
    pub(crate) fn pages(&self, table: Table, filter: Filter) -> Pages<'_> {
        Pages { store: self, table, rest: Some(Filter { limit: filter.limit.clamp(1, PAGE), ..filter }) }
    }

    pub(super) async fn rows_by_ids(&self, ids: &[&ArtifactId], own_board: bool) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        for ids in ids.chunks(PAGE) {
            found.extend(
                self.select(Table::Artifacts, Filter { ids: texts(ids), own_board, ..Filter::default() }).await?,
            );
        }
        Ok(in_order(found))
    }

    /// Those of this board, oldest first.
    pub(crate) async fn by_ids(&self, ids: &[&ArtifactId]) -> Result<Vec<AnyArtifact>> {
        self.load_by_ids(ids, true).await
    }

    async fn load_by_ids(&self, ids: &[&ArtifactId], own_board: bool) -> Result<Vec<AnyArtifact>> {
        let found = self.load_artifacts(self.rows_by_ids(ids, own_board).await?).await?;
        Ok(found.into_iter().map(|artifact| self.parsed(artifact)).collect())
    }

    /// One that does not load stays JSON, so that only those who need its value get the error.
    pub(crate) fn parsed(&self, artifact: AnyArtifact) -> AnyArtifact {
        self.types.get(artifact.type_name()).and_then(|info| artifact.parse_as(info).ok()).unwrap_or(artifact)
    }

    pub(in crate::store) async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        if let Some(ids) = &query.ids
            && query.after.is_none()
        {
            let mut found = self.load_by_ids(&Vec::from_iter(ids), query.own_board).await?;
            found.retain(|artifact| query.admits(artifact));
            if query.newest_first {
                found.reverse();
            }
            found.truncate(query.limit.unwrap_or(usize::MAX));
            return Ok(found);
        }
        let (mut found, limit) = (Vec::new(), query.limit.unwrap_or(usize::MAX));
        if limit == 0 || query.ids.as_ref().is_some_and(Vec::is_empty) {
            return Ok(found);
        }
        let mut filter = Filter {
            ids: texts(query.ids.iter().flatten()),
            kinds: query.types.clone(),
            agents: query.producers.clone(),
            cascades: texts(&query.correlation_id),
            times: times(query.since, query.until),
            newest_first: query.newest_first,
            limit,
            own_board: query.own_board,
            ..Filter::default()
        };
        if let Some(id) = &query.after {
            let cursor = self.select(Table::Artifacts, Filter { ids: texts([id]), ..Filter::default() }).await?;
            filter = beyond(filter, cursor.first().ok_or_else(|| Error::UnknownArtifact(id.clone()))?.position);
        }
        let mut pages = self.pages(Table::Artifacts, filter);
        while found.len() < limit
            && let Some(page) = pages.next().await?
        {
            let admitted = self.load_artifacts(page).await?.into_iter().filter(|artifact| query.admits(artifact));
            found.extend(admitted.take(limit - found.len()).map(|artifact| self.parsed(artifact)));
        }
        Ok(found)
    }

    pub(in crate::store) async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>> {
        let (mut found, mut to_skip, limit) = (Vec::new(), query.skip, query.limit.unwrap_or(usize::MAX));
        let filter = Filter {
            kinds: texts(if query.failed { &[FAILED][..] } else { &[FAILED, SUCCEEDED] }),
            agents: query.agents.clone(),
            times: times(query.since, query.until),
            newest_first: query.newest_first,
            limit: limit.saturating_add(to_skip),
            ..Filter::default()
        };
        let mut pages = self.pages(Table::Records, filter);
        while found.len() < limit
            && let Some(page) = pages.next().await?
        {
            for row in &page {
                match rows::to_run(row)? {
                    run if !query.shows(&run) => {}
                    _ if to_skip > 0 => to_skip -= 1,
                    run => found.push(run),
                }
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
        self.select_in(cascades, Table::Records, Filter { kinds: texts(kinds), ..Filter::default() }).await
    }

    /// The rows of any number of cascades.
    pub(super) async fn select_in<'a>(
        &self,
        cascades: impl IntoIterator<Item = &'a CorrelationId>,
        table: Table,
        filter: Filter,
    ) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        for cascades in texts(cascades).chunks(PAGE) {
            found.extend(self.select(table, Filter { cascades: cascades.to_vec(), ..filter.clone() }).await?);
        }
        Ok(found)
    }

    /// The runs whose first input was in one of these cascades. A damaged record must not keep a flock from starting.
    pub(crate) async fn runs_of(&self, cascades: Vec<&CorrelationId>) -> Result<Vec<RunRecord>> {
        let readable = |row| rows::to_run(row).inspect_err(|error| tracing::error!(%error, "a run is left out")).ok();
        Ok(self.records_of(cascades, &[SUCCEEDED, FAILED]).await?.iter().filter_map(readable).collect())
    }

    pub(in crate::store) async fn last_turn(&self, cascade: &CorrelationId) -> Result<Option<ArtifactId>> {
        let (cascades, kinds) = (texts([cascade]), texts([TURN]));
        let filter = Filter { cascades, kinds, newest_first: true, limit: 1, own_board: true, ..Filter::default() };
        Ok(self.select(Table::Records, filter).await?.pop().map(|row| row.id.into()))
    }

    pub(in crate::store) async fn entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &Reader,
    ) -> Result<Option<StateEntry>> {
        let (cascades, ids, kinds) = (texts([cascade]), texts([key]), texts([STATE]));
        let filter = Filter { cascades, ids, kinds, newest_first: true, limit: 1, ..Filter::default() };
        let mut pages = self.pages(Table::Records, filter);
        while let Some(page) = pages.next().await? {
            for row in page {
                let entry = rows::to_entry(row)?;
                if reader.sees(&entry.visibility) {
                    return Ok(Some(entry));
                }
            }
        }
        Ok(None)
    }

    /// The work of this board, and what Temporal has on these tables.
    pub(crate) async fn own_pending(&self) -> Result<Vec<(String, Pending)>> {
        let mut pending = self.pending().await?;
        pending.retain(|(key, _)| key != Work::OF_ANOTHER_BOARD);
        Ok(pending)
    }

    /// The work of every board on these tables.
    pub(crate) async fn pending(&self) -> Result<Vec<(String, Pending)>> {
        let work = self.backend.work().await.map_err(Error::Store)?;
        Ok(work.into_iter().map(|work| (work.key, Pending::read(&work.data))).collect())
    }
}

pub(crate) struct Pages<'a> {
    store: &'a Durable,
    table: Table,
    /// `None` after the last page.
    rest: Option<Filter>,
}

impl Pages<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(filter) = self.rest.take() else { return Ok(None) };
        let page = self.store.select(self.table, filter.clone()).await?;
        let last = page.last().filter(|_| page.len() == filter.limit);
        self.rest = last.map(|last| Filter { limit: PAGE, ..beyond(filter, last.position) });
        Ok(Some(page))
    }
}

/// Oldest first, and each once.
pub(super) fn in_order(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_unstable_by_key(|row| row.position);
    rows.dedup_by_key(|row| row.position);
    rows
}

fn beyond(filter: Filter, position: i64) -> Filter {
    let Range { start, end } = filter.positions;
    Filter { positions: if filter.newest_first { start..position } else { position + 1..end }, ..filter }
}
