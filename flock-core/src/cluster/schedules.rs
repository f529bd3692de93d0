//! A Temporal schedule says when to look, and the agent's own rules say whether it then fires.

use std::time::{Duration, SystemTime};

use super::routing::{Sorted, short};
use super::{Node, by_key, from_json, kind, of_kinds, to_json};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::runtime::schedule::Timer;
use crate::spec::When;
use crate::store::durable::rows;
use crate::store::shared::{Edit, Entry, Search};
use crate::store::{Change, ChangeKind, Progress};
use crate::{Error, Result};

/// A firing that comes later than this was missed.
const GRACE: Duration = Duration::from_secs(10);
/// How far the clock of Temporal may be ahead of a worker's.
const SKEW: Duration = Duration::from_millis(900);

/// A schedule that has firings left.
pub struct ActiveSchedule {
    /// Unique in its queue. It changes with the times.
    pub name: String,
    /// Its times.
    pub when: When,
    /// A whole second.
    pub next: SystemTime,
}

fn name_of(timer: &Timer) -> String {
    format!("schedule/{}/{:08x}", short(timer.name()), hash_name(&timer.times()) as u32)
}

fn whole_second(time: Time) -> Time {
    Time::from_unix_micros((time.unix_micros() + 999_999) / 1_000_000 * 1_000_000)
}

impl Node {
    fn timers(&self) -> impl Iterator<Item = Timer> {
        (0..self.runtime.agents.len()).filter_map(|agent| Timer::new(&self.runtime, agent))
    }

    fn progress_entry(timer: &Timer, progress: &Progress) -> Result<Entry> {
        Ok(Entry { key: name_of(timer), kind: kind::SCHEDULE.to_owned(), data: to_json(progress)?, ..Entry::default() })
    }

    /// Puts the schedules of this flock on record, in place of any others of its queue.
    pub async fn timetables(&self) -> Result<Vec<ActiveSchedule>> {
        let (turn, mut edit, mut timetables) = (self.turn().await?, Edit::default(), Vec::new());
        let known = self.find(Search { with_data: true, ..of_kinds(&[kind::SCHEDULE]) }).await?;
        edit.remove.push(of_kinds(&[kind::SCHEDULE]));
        for timer in self.timers() {
            let mut progress = match known.iter().find(|entry| entry.key == name_of(&timer)) {
                Some(entry) => from_json(&entry.data)?,
                None => timer.begin(self.runtime.clock.now()),
            };
            progress.due = progress.due.map(whole_second);
            edit.put.push(Self::progress_entry(&timer, &progress)?);
            let next = timer.next_due(&progress);
            timetables.extend(next.map(|next| ActiveSchedule {
                name: name_of(&timer),
                when: timer.spec.when,
                next: next.into(),
            }));
        }
        self.write(turn, edit).await.map(|()| timetables)
    }

    /// Fires what is due. False if the schedule will never fire again.
    pub async fn fire(&self, name: &str) -> Result<bool> {
        let mut may_wait = true;
        loop {
            let Some(entry) = self.find(by_key(name)).await?.pop() else { return Ok(false) };
            let unknown = || Error::Incompatible(format!("this worker does not have the {name}"));
            let timer = self.timers().find(|timer| name_of(timer) == name).ok_or_else(unknown)?;
            let progress: Progress = from_json(&entry.data)?;
            let Some(due) = timer.next_due(&progress) else { return Ok(false) };
            let early = due.since(self.runtime.clock.now());
            if early > if std::mem::take(&mut may_wait) { SKEW } else { Duration::ZERO } {
                return Ok(true);
            }
            tokio::time::sleep(early).await;

            let (turn, mut edit) = (self.turn().await?, Edit::default());
            let mut change = Change::bare(ChangeKind::Bookkeeping, Vec::new());
            if self.find(by_key(name)).await?.pop().is_some_and(|now| now.data == entry.data) {
                let last = Vec::from_iter(progress.cascade.clone());
                let is_busy = !self.find_for(last, &of_kinds(&[kind::OUTBOX, kind::BUSY])).await?.entries.is_empty();
                let (now, mut sorted) = (self.runtime.clock.now(), Sorted::new());
                let (tick, next) = timer.decide(due, progress, now.before(GRACE), is_busy);
                change.arrivals.extend(tick);
                for tick in &change.arrivals {
                    let rows = rows::of_artifacts(std::iter::once(&tick.artifact));
                    edit.artifacts.extend(rows.map_err(|error| Error::Store(error.into()))?);
                    self.sort(tick, &[], &mut sorted);
                }
                edit.put = self.outbox_messages(now, sorted)?;
                edit.put.push(Self::progress_entry(&timer, &next)?);
            }
            self.write(turn, edit).await?;
            self.runtime.locked(|locked| self.on_commit(locked, &change));
        }
    }
}
