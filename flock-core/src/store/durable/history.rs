//! Collects the records that count towards a cascade: its own, those that it shares, and those of its stand-ins.

use foldhash::{HashMap, HashSet};

use super::Durable;
use super::read::{in_order, texts, times};
use super::rows::{self, CANCELLED, EXPIRED, FAILED, MEMBER, SHARED, STOPPED, SUCCEEDED, WITHHELD};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::store::{Extent, Filter, History, Row, Table};
use crate::{CorrelationId, Result};

/// A member of a stand-in, and that stand-in.
pub(crate) type Membership = (CorrelationId, CorrelationId);

impl Durable {
    /// Leads one step from these cascades to their stand-ins.
    pub(crate) async fn memberships_of(&self, cascades: Vec<&CorrelationId>) -> Result<Vec<Membership>> {
        let rows = self.records_of(cascades, &[MEMBER]).await?;
        Ok(rows.into_iter().map(|row| (row.cascade.into(), row.id.into())).collect())
    }

    pub(in crate::store) async fn history(&self, cascade: &CorrelationId, extent: Extent) -> Result<History> {
        let outcomes: &[_] = if extent == Extent::Whole { &[FAILED, SUCCEEDED, EXPIRED, WITHHELD] } else { &[FAILED] };
        let kinds = [outcomes, &[CANCELLED, STOPPED, SHARED, MEMBER]].concat();
        let mut seen = HashSet::from_iter([cascade.clone()]);
        let mut records = self.records_of([cascade], &kinds).await?;
        let mut history = History::default();
        loop {
            let stand_ins = records.extract_if(.., |row| row.kind == MEMBER).map(|row| CorrelationId::from(row.id));
            let new: Vec<_> = stand_ins.filter(|id| seen.insert(id.clone())).collect();
            if new.is_empty() {
                break;
            }
            records.extend(self.records_of(&new, &kinds).await?);
            history.stand_ins.extend(new);
        }
        let mut links: Vec<_> = records.extract_if(.., |row| row.kind == SHARED).collect();
        links.retain(|link| !rows::header::<CorrelationId>(link).is_ok_and(|home| home == *cascade));
        records.extend(self.shared_records(links, outcomes).await?);
        if extent == Extent::State {
            let failed = records.iter().filter(|row| row.kind == FAILED);
            let failed = failed.map(|row| (row.cascade.clone(), row.id.clone())).collect();
            records.extend(self.records_at(failed, &[SUCCEEDED]).await?);
        }
        for row in in_order(records) {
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
        let filter = Filter { kinds: texts([SHARED]), times: times(Some(since), None), ..Filter::default() };
        let links = self.select_in(cascades.iter().copied(), Table::Records, filter).await?;
        self.shared_records(links, &[SUCCEEDED, FAILED]).await?.iter().map(rows::to_run).collect()
    }

    async fn shared_records(&self, links: Vec<Row>, kinds: &[&str]) -> Result<Vec<Row>> {
        let places = links.into_iter().map(|link| Ok((rows::header(&link)?, link.id))).collect::<Result<_>>()?;
        self.records_at(places, kinds).await
    }

    /// By cascade and id.
    async fn records_at(&self, places: Vec<(String, String)>, kinds: &[&str]) -> Result<Vec<Row>> {
        let mut by_cascade = HashMap::<String, Vec<String>>::default();
        for (cascade, id) in places {
            by_cascade.entry(cascade).or_default().push(id);
        }
        let mut found = Vec::new();
        for (cascade, ids) in by_cascade {
            let filter = Filter { cascades: vec![cascade], ids, kinds: texts(kinds), ..Filter::default() };
            found.extend(self.select(Table::Records, filter).await?);
        }
        Ok(found)
    }
}
