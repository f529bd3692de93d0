//! Reads the records that count towards a cascade: its own, those that it shares with other cascades, and those of the
//! stand-in cascades that it is a member of.

use foldhash::{HashMap, HashSet};

use super::DurableStore;
use super::read::{sorted_and_deduped, time_range, to_strings};
use super::rows::{self, ABORTED, CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STOPPED, SUCCEEDED, WITHHELD};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::store::{Bookmark, Filter, History, Row, Table};
use crate::{CorrelationId, Result};

/// A pair of `(member, stand-in cascade)`.
pub(crate) type Membership = (CorrelationId, CorrelationId);

/// Selects the kinds of record that a history is made from, at `position` and after.
fn history_filter(position: i64) -> Filter {
    let kinds = to_strings([FAILED, SUCCEEDED, ABORTED, EXPIRED, WITHHELD, CANCELLED, STOPPED, SHARED, MEMBER]);
    Filter { kinds, positions: position..i64::MAX, ..Filter::default() }
}

impl DurableStore {
    /// The stand-in cascades that have one of `cascades` as a direct member.
    pub(crate) async fn memberships_of(&self, cascades: Vec<&CorrelationId>) -> Result<Vec<Membership>> {
        let rows = self.records_of(cascades, &[MEMBER]).await?;
        Ok(rows.into_iter().map(|row| (row.cascade.into(), row.id.into())).collect())
    }

    pub(in crate::store) async fn history(&self, cascade: &CorrelationId, after: Option<&Bookmark>) -> Result<History> {
        let (mut records, after) = self.own_records(cascade, after).await?;
        let mut history = History { is_continuation: after.is_some(), ..History::default() };
        history.bookmark = after.cloned().unwrap_or_default();

        // The stand-ins are read after the cascade, so they have no unread row before the cascade's last.
        let new_rows = history_filter(history.bookmark.position);
        if let Some(last) = records.last() {
            history.bookmark.position = last.position;
            history.bookmark.last_row = Some((last.id.clone(), last.at));
        }
        records.extend(self.select_in_cascades(&history.bookmark.stand_ins, Table::Records, new_rows).await?);

        // Add the records of each new stand-in cascade, which may in turn be a member of another.
        let mut seen: HashSet<_> = history.bookmark.stand_ins.iter().chain([cascade]).cloned().collect();
        loop {
            let stand_ins = records.extract_if(.., |row| row.kind == MEMBER).map(|row| CorrelationId::from(row.id));
            let unseen: Vec<_> = stand_ins.filter(|id| seen.insert(id.clone())).collect();
            if unseen.is_empty() {
                break;
            }
            records.extend(self.select_in_cascades(&unseen, Table::Records, history_filter(0)).await?);
            history.bookmark.stand_ins.extend(unseen);
        }

        // Follow the links to records that are kept in other cascades. Those kept in this one are read already.
        let mut links: Vec<_> = records.extract_if(.., |row| row.kind == SHARED).collect();
        links.retain(|link| !rows::header::<CorrelationId>(link).is_ok_and(|home| home == *cascade));
        records.extend(self.linked_records(links, &[FAILED, SUCCEEDED, ABORTED, EXPIRED, WITHHELD]).await?);

        for row in sorted_and_deduped(records) {
            match row.kind.as_str() {
                CANCELLED => history.cancelled |= *cascade == row.cascade.as_str(),
                STOPPED => history.stopped_by.push(row.id.into()),
                EXPIRED => history.expired.push(rows::to_expiry(&row)?),
                WITHHELD => history.withheld.push(rows::to_withheld(&row)?),
                ABORTED => history.aborted.push((row.position, rows::to_run(&row)?)),
                _ => history.push_run(row.position, rows::to_run(&row)?),
            }
        }
        self.load_members(history.runs.iter().map(|run| &*run.lineage).collect()).await?;
        Ok(history)
    }

    /// The cascade's own rows after a bookmark, and that bookmark. If the cascade was pruned since, as another process
    /// may have done, it gives all rows and no bookmark.
    async fn own_records<'a>(
        &self,
        cascade: &CorrelationId,
        after: Option<&'a Bookmark>,
    ) -> Result<(Vec<Row>, Option<&'a Bookmark>)> {
        let read_from = |position| self.select_in_cascades([cascade], Table::Records, history_filter(position));
        if let Some(Bookmark { position, last_row: Some((id, at)), .. }) = after {
            let mut rows = read_from(*position).await?;
            if rows.first().is_some_and(|first| first.position == *position && first.id == *id && first.at == *at) {
                rows.remove(0);
                return Ok((rows, after));
            }
        }
        Ok((read_from(0).await?, None))
    }

    pub(in crate::store) async fn runs_shared_with(
        &self,
        cascades: &[&CorrelationId],
        since: Time,
    ) -> Result<Vec<RunRecord>> {
        let filter = Filter { kinds: to_strings([SHARED]), times: time_range(Some(since), None), ..Filter::default() };
        let links = self.select_in_cascades(cascades.iter().copied(), Table::Records, filter).await?;
        self.linked_records(links, &[SUCCEEDED, FAILED]).await?.iter().map(rows::to_run).collect()
    }

    /// The records of these kinds that the [`SHARED`] rows in `links` point to.
    async fn linked_records(&self, links: Vec<Row>, kinds: &[&str]) -> Result<Vec<Row>> {
        let mut ids_by_cascade = HashMap::<String, Vec<String>>::default();
        for link in links {
            ids_by_cascade.entry(rows::header(&link)?).or_default().push(link.id);
        }
        let mut found = Vec::new();
        for (cascade, ids) in ids_by_cascade {
            let filter = Filter { cascades: vec![cascade], ids, kinds: to_strings(kinds), ..Filter::default() };
            found.extend(self.select(Table::Records, filter).await?);
        }
        Ok(found)
    }
}
