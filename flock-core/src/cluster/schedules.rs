//! Fires scheduled agents. A Temporal schedule says when to check, and the agent's own rules say whether it then fires.

use std::time::{Duration, SystemTime};

use super::entries::{by_key, from_json, kind, of_kinds, store_error, to_json};
use super::node::ClusterNode;
use super::routing::{ArrivalsByShard, shorten};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::runtime::schedule::AgentSchedule;
use crate::spec::When;
use crate::store::durable::rows;
use crate::store::shared::{EntryFilter, SharedEntry, WriteSet};
use crate::store::{Change, ChangeKind, ScheduleProgress};
use crate::{Error, Result};

/// A firing that is later than this counts as missed.
const MISSED_AFTER: Duration = Duration::from_secs(10);
/// How far Temporal's clock may be ahead of a worker's.
const MAX_CLOCK_SKEW: Duration = Duration::from_millis(900);

/// A schedule that has firings left.
pub struct ActiveSchedule {
    /// Unique in its queue. A schedule with other times has another name.
    pub name: String,
    /// The times at which it fires.
    pub when: When,
    /// The next firing, on a whole second.
    pub next: SystemTime,
}

fn schedule_name(schedule: &AgentSchedule) -> String {
    format!("schedule/{}/{:08x}", shorten(schedule.name()), hash_name(&schedule.times_as_text()) as u32)
}

fn round_up_to_second(time: Time) -> Time {
    Time::from_unix_micros((time.unix_micros() + 999_999) / 1_000_000 * 1_000_000)
}

fn progress_entry(schedule: &AgentSchedule, progress: &ScheduleProgress) -> Result<SharedEntry> {
    let data = to_json(progress)?;
    Ok(SharedEntry { key: schedule_name(schedule), kind: kind::SCHEDULE.to_owned(), data, ..SharedEntry::default() })
}

impl ClusterNode {
    fn agent_schedules(&self) -> impl Iterator<Item = AgentSchedule> {
        (0..self.runtime.agents.len()).filter_map(|agent| AgentSchedule::new(&self.runtime, agent))
    }

    /// Records this flock's schedules in place of any others of its queue, and returns those that have firings left.
    pub async fn register_schedules(&self) -> Result<Vec<ActiveSchedule>> {
        let transaction = self.begin_write().await?;
        let recorded = self.find(EntryFilter { with_data: true, ..of_kinds(&[kind::SCHEDULE]) }).await?;
        let mut edit = WriteSet { remove: vec![of_kinds(&[kind::SCHEDULE])], ..WriteSet::default() };
        let mut active = Vec::new();
        for schedule in self.agent_schedules() {
            let name = schedule_name(&schedule);
            let mut progress = match recorded.iter().find(|entry| entry.key == name) {
                Some(entry) => from_json(&entry.data)?,
                None => schedule.initial_progress(self.runtime.clock.now()),
            };
            progress.due = progress.due.map(round_up_to_second);
            edit.put.push(progress_entry(&schedule, &progress)?);
            if let Some(next) = schedule.next_due(&progress) {
                active.push(ActiveSchedule { name, when: schedule.spec.when, next: next.into() });
            }
        }
        self.commit_and_signal(transaction, edit).await?;
        Ok(active)
    }

    /// Commits the firings of a schedule that are due. Returns whether it has any left.
    pub async fn fire_schedule(&self, name: &str) -> Result<bool> {
        // Only the first firing may be early, since that is the one for which Temporal has called.
        let mut max_wait = MAX_CLOCK_SKEW;
        loop {
            let Some(entry) = self.find(by_key(name)).await?.pop() else { return Ok(false) };
            let Some(schedule) = self.agent_schedules().find(|schedule| schedule_name(schedule) == name) else {
                return Err(Error::Incompatible(format!("this worker does not have the {name}")));
            };
            let progress: ScheduleProgress = from_json(&entry.data)?;
            let Some(due) = schedule.next_due(&progress) else { return Ok(false) };
            let until_due = due.since(self.runtime.clock.now());
            if until_due > max_wait {
                return Ok(true);
            }
            max_wait = Duration::ZERO;
            tokio::time::sleep(until_due).await;

            let transaction = self.begin_write().await?;
            let mut edit = WriteSet::default();
            let mut change = Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new());
            // Another worker may have fired since the progress was read.
            let is_unchanged = self.find(by_key(name)).await?.pop().is_some_and(|current| current.data == entry.data);
            if is_unchanged {
                let last_cascade = Vec::from_iter(progress.cascade.clone());
                let last_work = self.find_with_stand_ins(last_cascade, &of_kinds(&kind::ACTIVE)).await?;
                let is_busy = !last_work.entries.is_empty();
                let now = self.runtime.clock.now();
                let (tick, next_progress) = schedule.fire_or_skip(due, progress, now.before(MISSED_AFTER), is_busy);
                let mut by_shard = ArrivalsByShard::new();
                if let Some(tick) = tick {
                    edit.artifacts.extend(rows::from_artifacts(std::iter::once(&tick.artifact)).map_err(store_error)?);
                    self.route(&tick, &[], &mut by_shard);
                    change.arrivals.push(tick);
                }
                edit.put = self.arrival_messages(now, by_shard)?;
                edit.put.push(progress_entry(&schedule, &next_progress)?);
                self.add_deliveries(&change, &mut edit)?;
            }
            self.commit_and_signal(transaction, edit).await?;
            self.runtime.locked(|locked| self.on_commit(locked, &change));
        }
    }
}
