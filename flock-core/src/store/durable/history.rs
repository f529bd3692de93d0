//! Reads the records that count towards a cascade: its own, those that it shares with other cascades, and those of the
//! stand-in cascades that it is a member of.

use foldhash::{HashMap, HashSet};

use super::DurableStore;
use super::read::{sorted_and_deduped, time_range, to_strings};
use super::rows::{self, CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STOPPED, SUCCEEDED, WITHHELD};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::store::{Filter, History, HistoryExtent, Row, Table};
use crate::{CorrelationId, Result};

/// A pair of `(member, stand-in cascade)`.
pub(crate) type Membership = (CorrelationId, CorrelationId);

impl DurableStore {
    /// The stand-in cascades that have one of `cascades` as a direct member.
    pub(crate) async fn memberships_of(&self, cascades: Vec<&CorrelationId>) -> Result<Vec<Membership>> {
        let rows = self.records_of(cascades, &[MEMBER]).await?;
        Ok(rows.into_iter().map(|row| (row.cascade.into(), row.id.into())).collect())
    }

    pub(in crate::store) async fn history(&self, cascade: &CorrelationId, extent: HistoryExtent) -> Result<History> {
        let outcomes: &[_] =
            if extent == HistoryExtent::Whole { &[FAILED, SUCCEEDED, EXPIRED, WITHHELD] } else { &[FAILED] };
        let kinds = [outcomes, &[CANCELLED, STOPPED, SHARED, MEMBER]].concat();
        let mut seen = HashSet::from_iter([cascade.clone()]);
        let mut records = self.records_of([cascade], &kinds).await?;
        let mut history = History::default();

        // Add the records of each stand-in cascade, which may in turn be a member of another.
        loop {
            let stand_ins = records.extract_if(.., |row| row.kind == MEMBER).map(|row| CorrelationId::from(row.id));
            let unseen: Vec<_> = stand_ins.filter(|id| seen.insert(id.clone())).collect();
            if unseen.is_empty() {
                break;
            }
            records.extend(self.records_of(&unseen, &kinds).await?);
            history.stand_ins.extend(unseen);
        }

        // Follow the links to records that are kept in other cascades. Those kept in this one are read already.
        let mut links: Vec<_> = records.extract_if(.., |row| row.kind == SHARED).collect();
        links.retain(|link| !rows::header::<CorrelationId>(link).is_ok_and(|home| home == *cascade));
        records.extend(self.linked_records(links, outcomes).await?);

        // Successes were left out above, but a failure no longer counts if its retry has succeeded.
        if extent == HistoryExtent::State {
            let failed = records.iter().filter(|row| row.kind == FAILED);
            let keys = failed.map(|row| (row.cascade.clone(), row.id.clone())).collect();
            records.extend(self.records_by_key(keys, &[SUCCEEDED]).await?);
        }

        for row in sorted_and_deduped(records) {
            match row.kind.as_str() {
                CANCELLED => history.cancelled |= *cascade == row.cascade.as_str(),
                STOPPED => history.stopped_by.push(row.id.into()),
                EXPIRED => history.expired.push(rows::to_expiry(&row)?),
                WITHHELD => history.withheld.push(rows::to_withheld(&row)?),
                _ => history.runs.push(rows::to_run(&row)?),
            }
        }
        self.load_members(history.runs.iter().map(|run| &*run.lineage).collect()).await?;
        Ok(history)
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
        let keys = links.into_iter().map(|link| Ok((rows::header(&link)?, link.id))).collect::<Result<_>>()?;
        self.records_by_key(keys, kinds).await
    }

    /// The records of these kinds, for keys of the form `(cascade, id)`.
    async fn records_by_key(&self, keys: Vec<(String, String)>, kinds: &[&str]) -> Result<Vec<Row>> {
        let mut ids_by_cascade = HashMap::<String, Vec<String>>::default();
        for (cascade, id) in keys {
            ids_by_cascade.entry(cascade).or_default().push(id);
        }
        let mut found = Vec::new();
        for (cascade, ids) in ids_by_cascade {
            let filter = Filter { cascades: vec![cascade], ids, kinds: to_strings(kinds), ..Filter::default() };
            found.extend(self.select(Table::Records, filter).await?);
        }
        Ok(found)
    }
}
