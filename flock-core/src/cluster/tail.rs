//! Follows the store, so that events, reports and waiting work in every process, whichever has done the work.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use super::{Node, kind, of_kinds, texts};
use crate::runtime::{Locked, Watchers};
use crate::store::durable::rows::{self, CANCELLED, EXPIRED, FAILED, SUCCEEDED, WITHHELD};
use crate::store::shared::Search;
use crate::store::{Filter, Row, Table};
use crate::{CorrelationId, Error, Event, Result, Withheld};

/// While somebody waits or listens.
const OFTEN: Duration = Duration::from_millis(25);
const SELDOM: Duration = Duration::from_millis(500);

struct Tail {
    node: Node,
    /// Of the artifacts and of the records that it has seen.
    ends: [i64; 2],
    watchers: Watchers,
    /// The cascades that listeners have heard of, and that have not settled since.
    heard_of: HashSet<CorrelationId>,
}

impl Node {
    pub(super) async fn follow(self, ends: [i64; 2]) {
        let mut tail = Tail { node: self.clone(), ends, watchers: HashMap::default(), heard_of: HashSet::default() };
        let mut failing_since = None;
        loop {
            let pause = match tail.look().await {
                Ok(is_wanted) => {
                    (failing_since, *self.outage.lock()) = (None, None);
                    if is_wanted { OFTEN } else { SELDOM }
                }
                Err(error) => {
                    tracing::error!(%error, "cannot follow the store");
                    if failing_since.get_or_insert_with(Instant::now).elapsed() >= self.runtime.settings.store_timeout {
                        tail.give_up(error);
                    }
                    SELDOM
                }
            };
            // However many callers poke it, it leaves the store a breath.
            tokio::time::sleep(OFTEN / 5).await;
            _ = tokio::time::timeout(pause, self.poked.notified()).await;
        }
    }
}

impl Tail {
    /// True if somebody still waits or listens. It asks what is at rest first, and then reads all that led there.
    async fn look(&mut self) -> Result<bool> {
        let node = self.node.clone();
        let generation = node.runtime.locked(|locked| node.awaited_generation(locked));
        let watchers = std::mem::take(&mut *node.new_watchers.lock());
        watchers.into_iter().for_each(|(id, new)| self.watchers.entry(id).or_default().extend(new));
        self.watchers.retain(|id, watchers| {
            watchers.retain(|watcher| !watcher.is_closed());
            !watchers.is_empty() && !id.with_text(|id| id.contains('\0'))
        });
        let is_idle = generation.is_some() && self.is_idle().await?;
        let mut settled: HashSet<_> = self.watchers.keys().chain(&self.heard_of).cloned().collect();
        let at_work = of_kinds(&[kind::OUTBOX, kind::BUSY, kind::TIMED]);
        for id in node.find_for(settled.iter().cloned().collect(), &at_work).await?.with_entries() {
            settled.remove(&id);
        }
        let (has_listeners, moved) = self.catch_up().await?;
        node.runtime.locked(|locked| {
            for id in settled {
                self.watchers.remove(&id);
                if !moved.contains(&id) && self.heard_of.remove(&id) {
                    locked.state.events.emit(|| Event::Settled(id));
                }
            }
            if let Some(generation) = generation.filter(|_| is_idle) {
                node.idle.confirm(generation);
            }
        });
        self.heard_of.extend(moved);
        Ok(has_listeners || !self.watchers.is_empty() || (generation.is_some() && !is_idle))
    }

    /// A deadline that has passed is work, and turns into the other kinds, so it is asked for first.
    async fn is_idle(&self) -> Result<bool> {
        let due_by = Some(self.node.runtime.clock.now().unix_micros());
        Ok(!self.node.has(Search { due_by, ..of_kinds(&[kind::SHARD]) }).await?
            && !self.node.has(of_kinds(&[kind::OUTBOX, kind::BUSY])).await?)
    }

    /// Whether anybody listens, and the cascades that they have now heard of.
    async fn catch_up(&mut self) -> Result<(bool, HashSet<CorrelationId>)> {
        let (node, mut moved) = (self.node.clone(), HashSet::default());
        // In this order, whoever subscribes misses nothing that is committed afterwards.
        let ends = node.shared().ends().await.map_err(Error::Store)?;
        let has_listeners = node.runtime.locked(|locked| locked.state.events.has_listeners());
        let filter = |table: usize| Filter {
            positions: self.ends[table] + 1..ends[table] + 1,
            own_board: true,
            ..Filter::default()
        };
        let (artifacts, mut records) = (filter(0), filter(1));
        if has_listeners && !artifacts.positions.is_empty() {
            let mut pages = node.store().pages(Table::Artifacts, artifacts);
            while let Some(page) = pages.next().await? {
                let end = page.last().map_or(self.ends[0], |row| row.position);
                for artifact in node.store().load_artifacts(page).await? {
                    let artifact = node.store().parsed(artifact);
                    moved.insert(artifact.correlation_id().clone());
                    node.runtime.locked(|locked| locked.report_published(&artifact));
                }
                self.ends[0] = end;
            }
        }
        if !records.positions.is_empty() {
            records.kinds =
                texts([FAILED, EXPIRED, WITHHELD, CANCELLED].into_iter().chain(has_listeners.then_some(SUCCEEDED)));
            let mut pages = node.store().pages(Table::Records, records);
            while let Some(page) = pages.next().await? {
                for row in page {
                    node.tell(&row).await?;
                    self.ends[1] = row.position;
                    if has_listeners && !is_of_stand_in(&row) {
                        moved.insert(row.cascade.into());
                    }
                }
            }
        }
        self.ends = [self.ends[0].max(ends[0]), self.ends[1].max(ends[1])];
        Ok((has_listeners, moved))
    }

    /// Those who wait get the error. The flock goes on when the store does.
    fn give_up(&mut self, error: Error) {
        *self.node.outage.lock() =
            Some(if let Error::Store(cause) = error { cause.to_string() } else { error.to_string() });
        self.watchers.clear();
        self.node.new_watchers.lock().clear();
        self.node.runtime.locked(|locked| {
            if let Some(generation) = self.node.awaited_generation(locked) {
                self.node.idle.confirm(generation);
            }
        });
    }
}

fn is_of_stand_in(row: &Row) -> bool {
    row.kind == CANCELLED && !row.id.is_empty()
}

impl Node {
    /// The generation whose idleness is to be confirmed, if anybody waits for that.
    fn awaited_generation(&self, locked: &Locked<'_>) -> Option<u64> {
        self.idle.unconfirmed_generation().filter(|_| locked.is_idle_awaited())
    }

    /// It fails only if the store does.
    async fn tell(&self, row: &Row) -> Result<()> {
        let left_out = |error: &Error| tracing::error!(%error, "a record is left out");
        match &*row.kind {
            CANCELLED => {
                let cascade = row.cascade.as_str().into();
                self.abort_runs_of(&cascade);
                if !is_of_stand_in(row) {
                    self.runtime.services.emit(|| Event::Cancelled(cascade.clone()));
                }
            }
            WITHHELD => {
                let is_own = |it: &Withheld| it.consumers().iter().any(|agent| self.runtime.agent(agent).is_some());
                if let Some(withheld) = rows::to_withheld(row).inspect_err(left_out).ok().filter(is_own) {
                    self.store().load_members(vec![&withheld.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_withheld(withheld));
                }
            }
            // Another flock may share the store.
            _ if self.runtime.agent(&row.agent).is_none() => {}
            EXPIRED => {
                if let Ok(expired) = rows::to_expiry(row).inspect_err(left_out) {
                    self.store().load_members(vec![&expired.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_expired(&expired));
                }
            }
            _ => {
                if let Ok(run) = rows::to_run(row).inspect_err(left_out) {
                    self.store().load_members(vec![&run.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_finished(run));
                }
            }
        }
        Ok(())
    }
}
