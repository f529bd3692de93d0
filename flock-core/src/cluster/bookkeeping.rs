//! A site's activities on the store: it collects its errands, and commits what has come of them.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::messages::{Commit, Expiry, Order, Page};
use super::parcel::Parcel;
use super::routing::GRACE;
use super::{Node, by_key, from_json, kind, of_kinds, texts, to_json};
use crate::base::clock::Time;
use crate::store::durable::rows;
use crate::store::shared::{Edit, Entry, Search};
use crate::{Error, Expired, Result};

const PAGE: usize = 500;
/// A site that has collected an errand needs another nudge only if somebody has terminated its workflow.
const AFTER_COLLECTING: Duration = Duration::from_secs(3600);
const AFTER_SWEEPING: Duration = Duration::from_secs(15);

fn errands_of(site: &str) -> Search {
    Search { owners: texts([site]), ..of_kinds(&[kind::ERRAND]) }
}

impl Node {
    /// The errands of a site after `cursor`. They stay in the store until the site commits.
    pub async fn collect(&self, site: &str, cursor: i64) -> Result<Parcel<Page>> {
        let postpone_to = Some(self.runtime.clock.now().after(AFTER_COLLECTING).unix_micros());
        let search =
            Search { after: Some(cursor), limit: Some(PAGE), with_data: true, postpone_to, ..errands_of(site) };
        let entries = self.find(search).await?;
        let orders = entries.iter().map(|entry| from_json(&entry.data)).collect::<Result<Vec<Order>>>()?;
        let cascades: HashSet<_> = orders.iter().flat_map(Order::cascades).collect();
        let mut cancelled = Vec::from_iter(self.store().cancelled_among(cascades).await?);
        cancelled.sort_unstable();
        let (cursor, has_more) = (entries.last().map_or(cursor, |entry| entry.position), entries.len() == PAGE);
        self.wrap(site, Page { orders, cursor, cancelled, has_more, has_members: true }, false).await
    }

    /// It does nothing the second time, even if a later commit came between.
    pub async fn commit(&self, site: &str, commit: Parcel<Commit>) -> Result<()> {
        let Some(commit) = self.unwrap(commit).await? else { return Ok(()) };
        let (edit, site_key) = (self.edit_of(site, &commit).await?, format!("site/{site}"));
        let turn = self.turn().await?;
        let is_new = match self.find(by_key(&site_key)).await?.pop() {
            Some(last) => from_json::<(i64, u64)>(&last.data)? < commit.number,
            None => self.has(Search { up_to: Some(commit.number.0), ..errands_of(site) }).await?,
        };
        self.write(turn, if is_new { edit } else { Edit::default() }).await
    }

    async fn edit_of(&self, site: &str, commit: &Commit) -> Result<Edit> {
        let entry = |kind: &str, key: String, data: String| Entry {
            key,
            kind: kind.to_owned(),
            owner: site.to_owned(),
            data,
            ..Entry::default()
        };
        let (mut edit, mut gone) = (Edit::default(), vec![format!("site/{site}"), format!("batch/{site}")]);
        if !commit.is_empty {
            let due = commit.deadline.map_or(i64::MAX, Time::unix_micros);
            edit.put.push(Entry { due, ..entry(kind::SITE, gone[0].clone(), to_json(&commit.number)?) });
        }
        edit.put.extend(commit.batch_rank.map(|rank| entry(kind::BATCH, gone[1].clone(), rank.to_string())));
        for (kind, view) in &commit.views {
            let key = format!("view/{site}/{}", view.cascade);
            match kind {
                Some(kind) => {
                    edit.put.push(Entry { cascades: texts([&view.cascade]), ..entry(kind, key, to_json(view)?) })
                }
                None => gone.push(key),
            }
        }
        for (site, order) in &commit.outgoing {
            edit.put.push(self.errand(site, order)?);
        }
        edit.remove.push(Search { keys: gone, ..Search::default() });
        edit.remove.push(Search { up_to: Some(commit.number.0), ..errands_of(site) });
        edit.remove.extend((!commit.has_runs).then(|| Search { kinds: texts([kind::STASH]), ..errands_of(site) }));

        for fallout in &commit.fallouts {
            self.record_fallout(fallout.clone().into(), &mut edit).await?;
        }
        let artifacts = self.store().by_ids(&Vec::from_iter(commit.expired.iter().map(|Expiry(_, id, ..)| id))).await?;
        let artifacts: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();
        for Expiry(gate, id, reason, at, candidates) in &commit.expired {
            let Some(artifact) = artifacts.get(id) else { continue };
            let agent = self.runtime.members[self.runtime.plan.gates[*gate].agent].name().clone();
            let expired = Expired::new(agent, artifact, *reason, candidates.clone(), *at);
            rows::push_expiry(&expired, &mut edit.records).map_err(|error| Error::Store(error.into()))?;
        }
        Ok(edit)
    }

    /// Nudges the sites whose errands have lain too long: their sender died, or could not reach Temporal.
    pub(super) async fn sweep(self) {
        loop {
            let now = self.runtime.clock.now();
            let (due_by, postpone_to) = (Some(now.unix_micros()), Some(now.after(AFTER_SWEEPING).unix_micros()));
            match self.find(Search { due_by, postpone_to, limit: Some(PAGE), ..of_kinds(&[kind::ERRAND]) }).await {
                Ok(errands) => self.nudge(errands.into_iter().map(|errand| errand.owner).collect()).await,
                Err(error) => tracing::error!(%error, "cannot look for work that Temporal has not been told of"),
            }
            tokio::time::sleep(GRACE / 2).await;
        }
    }
}
