//! Polls the store, so that events, reports and `wait` cover the work of every process.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use super::entries::{is_unstorable, kind, of_kinds, to_strings};
use super::node::ClusterNode;
use crate::runtime::{Locked, Watchers};
use crate::store::durable::rows::{self, CANCELLED, EXPIRED, FAILED, SUCCEEDED, WITHHELD};
use crate::store::shared::EntryFilter;
use crate::store::{Filter, Row, Table};
use crate::{CorrelationId, Error, Event, Result, Withheld};

/// The pause between polls while somebody waits or listens to events.
const SHORT_PAUSE: Duration = Duration::from_millis(25);
const LONG_PAUSE: Duration = Duration::from_millis(500);
/// Comes before either pause, to spare the store however many callers wake the follower.
const MIN_PAUSE: Duration = Duration::from_millis(5);

struct StoreFollower {
    node: ClusterNode,
    /// The position up to which artifacts have been reported.
    artifact_cursor: i64,
    /// The position up to which records have been reported.
    record_cursor: i64,
    /// The callers of `wait`, by cascade. Dropping a watcher wakes its caller.
    watchers: Watchers,
    /// The cascades of which listeners have had events, and for which they are owed an [`Event::Settled`].
    announced: HashSet<CorrelationId>,
}

/// The result of reporting the new artifacts and records.
struct CaughtUp {
    has_listeners: bool,
    /// The cascades of which listeners have just had events.
    announced: HashSet<CorrelationId>,
}

impl ClusterNode {
    /// Follows the store for ever, from after these positions.
    pub(super) async fn follow_store(self, [artifact_cursor, record_cursor]: [i64; 2]) {
        let mut follower = StoreFollower {
            node: self.clone(),
            artifact_cursor,
            record_cursor,
            watchers: HashMap::default(),
            announced: HashSet::default(),
        };
        let mut failing_since = None;
        loop {
            let pause = match follower.poll().await {
                Ok(pause) => {
                    failing_since = None;
                    *self.outage.lock() = None;
                    pause
                }
                Err(error) => {
                    tracing::error!(%error, "cannot follow the store");
                    if failing_since.get_or_insert_with(Instant::now).elapsed() >= self.runtime.settings.store_timeout {
                        follower.report_outage(error);
                    }
                    LONG_PAUSE
                }
            };
            tokio::time::sleep(MIN_PAUSE).await;
            _ = tokio::time::timeout(pause, self.wake_follower.notified()).await;
        }
    }
}

impl StoreFollower {
    /// Polls the store once, and returns the pause before the next poll.
    ///
    /// It first asks what has settled, and then reads the new rows, so a caller wakes to a complete report.
    async fn poll(&mut self) -> Result<Duration> {
        let node = self.node.clone();
        let generation = node.runtime.locked(|locked| node.awaited_idle_generation(locked));
        self.update_watchers();
        let is_idle = generation.is_some() && self.is_idle().await?;
        let settled = self.find_settled().await?;
        let caught_up = self.catch_up().await?;
        node.runtime.locked(|locked| {
            for cascade in settled {
                self.watchers.remove(&cascade);
                // A cascade with new rows may have resumed since it was found settled. The next poll decides.
                if !caught_up.announced.contains(&cascade) && self.announced.remove(&cascade) {
                    locked.state.events.emit(|| Event::Settled(cascade));
                }
            }
            if is_idle && let Some(generation) = generation {
                node.idle.confirm(generation);
            }
        });
        self.announced.extend(caught_up.announced);
        let is_awaited = caught_up.has_listeners || !self.watchers.is_empty() || (generation.is_some() && !is_idle);
        Ok(if is_awaited { SHORT_PAUSE } else { LONG_PAUSE })
    }

    /// Takes over the new watchers, and drops those whose callers have left or whose cascades cannot exist.
    fn update_watchers(&mut self) {
        let new_watchers = std::mem::take(&mut *self.node.new_watchers.lock());
        for (cascade, watchers) in new_watchers {
            self.watchers.entry(cascade).or_default().extend(watchers);
        }
        self.watchers.retain(|cascade, watchers| {
            watchers.retain(|watcher| !watcher.is_closed());
            !watchers.is_empty() && !is_unstorable(cascade)
        });
    }

    async fn is_idle(&self) -> Result<bool> {
        self.node.expire_due_questions().await?;
        // A shard's overdue deadline is work too. It turns into active entries, so it must be checked before them.
        let due_by = Some(self.node.runtime.clock.now().unix_micros());
        Ok(!self.node.exists(EntryFilter { due_by, ..of_kinds(&[kind::SHARD]) }).await?
            && !self.node.exists(of_kinds(&kind::ACTIVE)).await?)
    }

    /// The watched or announced cascades that have settled.
    async fn find_settled(&self) -> Result<HashSet<CorrelationId>> {
        let mut cascades: HashSet<_> = self.watchers.keys().chain(&self.announced).cloned().collect();
        let search = of_kinds(&kind::UNSETTLED);
        let unsettled = self.node.find_with_stand_ins(cascades.iter().cloned().collect(), &search).await?;
        for cascade in unsettled.cascades() {
            cascades.remove(&cascade);
        }
        Ok(cascades)
    }

    /// Reports the artifacts and records that are new since the last poll.
    async fn catch_up(&mut self) -> Result<CaughtUp> {
        let node = self.node.clone();
        // The positions are read first, so a new listener misses nothing that commits after it subscribes.
        let [last_artifact, last_record] = node.shared_store().last_positions().await.map_err(Error::Store)?;
        let has_listeners = node.runtime.locked(|locked| locked.state.events.has_listeners());
        let mut announced = HashSet::default();

        if has_listeners && self.artifact_cursor < last_artifact {
            let mut pages = node.store().pages(Table::Artifacts, rows_after(self.artifact_cursor, last_artifact));
            while let Some(page) = pages.next().await? {
                let page_end = page.last().map_or(self.artifact_cursor, |row| row.position);
                for artifact in node.store().load_artifacts(page).await? {
                    let artifact = node.store().parse_if_known(artifact);
                    announced.insert(artifact.correlation_id().clone());
                    node.runtime.locked(|locked| locked.report_published(&artifact));
                }
                self.artifact_cursor = page_end;
            }
        }
        if self.record_cursor < last_record {
            let mut kinds = to_strings([FAILED, EXPIRED, WITHHELD, CANCELLED]);
            if has_listeners {
                kinds.push(SUCCEEDED.to_owned());
            }
            let filter = Filter { kinds, ..rows_after(self.record_cursor, last_record) };
            let mut pages = node.store().pages(Table::Records, filter);
            while let Some(page) = pages.next().await? {
                for row in page {
                    node.report_record(&row).await?;
                    self.record_cursor = row.position;
                    if has_listeners && !is_stand_in_cancellation(&row) {
                        announced.insert(row.cascade.into());
                    }
                }
            }
        }
        self.artifact_cursor = self.artifact_cursor.max(last_artifact);
        self.record_cursor = self.record_cursor.max(last_record);
        Ok(CaughtUp { has_listeners, announced })
    }

    /// Wakes all waiting callers, who then get the error. The flock goes on when the store is back.
    fn report_outage(&mut self, error: Error) {
        let reason = match error {
            Error::Store(cause) => cause.to_string(),
            error => error.to_string(),
        };
        *self.node.outage.lock() = Some(reason);
        self.watchers.clear();
        self.node.new_watchers.lock().clear();
        self.node.runtime.locked(|locked| {
            if let Some(generation) = self.node.awaited_idle_generation(locked) {
                self.node.idle.confirm(generation);
            }
        });
    }
}

/// The rows after `cursor`, up to and including `last`.
fn rows_after(cursor: i64, last: i64) -> Filter {
    Filter { positions: cursor + 1..last + 1, own_board: true, ..Filter::default() }
}

/// The cancellation of a stand-in has an id, which names the real cascade that caused it.
fn is_stand_in_cancellation(row: &Row) -> bool {
    row.kind == CANCELLED && !row.id.is_empty()
}

impl ClusterNode {
    /// The generation whose idleness is to be confirmed, if anybody waits for that.
    fn awaited_idle_generation(&self, locked: &Locked<'_>) -> Option<u64> {
        self.idle.unconfirmed_generation().filter(|_| locked.is_idle_awaited())
    }

    /// Passes a record on to this process's reports and events. A damaged record is logged and skipped.
    async fn report_record(&self, row: &Row) -> Result<()> {
        let log_skipped = |error: &Error| tracing::error!(%error, "a record is left out");
        match &*row.kind {
            CANCELLED => {
                let cascade = row.cascade.as_str().into();
                self.abort_local_runs(&cascade);
                if !is_stand_in_cancellation(row) {
                    self.runtime.services.emit(|| Event::Cancelled(cascade.clone()));
                }
            }
            WITHHELD => {
                let is_of_this_flock =
                    |withheld: &Withheld| withheld.consumers().iter().any(|agent| self.runtime.agent(agent).is_some());
                if let Some(withheld) = rows::to_withheld(row).inspect_err(log_skipped).ok().filter(is_of_this_flock) {
                    self.store().load_members(vec![&withheld.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_withheld(withheld));
                }
            }
            // Another flock may share the store.
            _ if self.runtime.agent(&row.agent).is_none() => {}
            EXPIRED => {
                if let Ok(expired) = rows::to_expiry(row).inspect_err(log_skipped) {
                    self.store().load_members(vec![&expired.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_expired(&expired));
                }
            }
            _ => {
                if let Ok(run) = rows::to_run(row).inspect_err(log_skipped) {
                    self.store().load_members(vec![&run.lineage]).await?;
                    self.runtime.locked(|locked| locked.report_finished_anywhere(run));
                }
            }
        }
        Ok(())
    }
}
