//! The task that fires one schedule.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Calendar, Tick};
use crate::agent::spec::{Missed, ScheduleSpec, When};
use crate::artifact::Header;
use crate::board::{AgentId, Arrival, Finding, Trail, Verdict};
use crate::clock::Time;
use crate::runtime::{Caller, Runtime};
use crate::store::{Change, ChangeKind, Pending};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, FlockType};

/// A firing that comes later than this was missed.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Where a schedule stands. It is committed with each firing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// A schedule whose times have changed starts afresh.
    times: String,
    fired: u64,
    due: Option<Time>,
    /// Of the last firing.
    cascade: Option<CorrelationId>,
}

struct Timer {
    runtime: Arc<Runtime>,
    agent: AgentId,
    spec: ScheduleSpec,
    calendar: Calendar,
}

pub(crate) async fn keep_time(runtime: Arc<Runtime>, agent: AgentId, spec: ScheduleSpec, stored: Option<Progress>) {
    let Ok(calendar) = Calendar::new(spec.when) else { return };
    let times = match spec.when {
        When::Every(period) => format!("every {} µs", period.as_micros()),
        When::Once { unix_micros } => format!("at {unix_micros}"),
        When::Cron { pattern, zone } => format!("{pattern} in {zone}"),
    };
    let timer = Timer { runtime, agent, spec, calendar };
    let mut progress = match stored.filter(|stored| stored.times == times) {
        Some(stored) => stored,
        None => {
            // On record at once, or a program that restarts often would never get to its first firing.
            let due = timer.calendar.first(timer.runtime.clock.started_at(), spec.after);
            let first = Progress { times, fired: 0, due, cascade: None };
            timer.commit(None, &first).await;
            first
        }
    };
    while let Some(due) = progress.due.filter(|_| spec.max_repeats.is_none_or(|limit| progress.fired < limit)) {
        tokio::time::sleep(due.since(timer.runtime.clock.now())).await;
        let (tick, next) = timer.decide(due, progress);
        timer.commit(tick, &next).await;
        progress = next;
    }
}

impl Timer {
    fn name(&self) -> &str {
        self.runtime.members[self.agent].name()
    }

    fn decide(&self, due: Time, progress: Progress) -> (Option<AnyArtifact>, Progress) {
        let now = self.runtime.clock.now().max(due);
        let due = if self.spec.missed == Missed::All { due } else { self.calendar.latest(due, now) };
        let is_missed = now.since(due) > GRACE || due < self.runtime.clock.started_at();
        let is_busy = |id| self.runtime.locked(|locked| locked.state.board.active_runs(id) > 0);
        let skipped = match self.spec.missed {
            Missed::Skip if is_missed => Some("it was missed"),
            Missed::All if is_missed => None,
            _ => (!self.spec.may_overlap && progress.cascade.iter().any(is_busy)).then_some("the last has not ended"),
        };
        let next = Progress { due: self.calendar.following(due), ..progress };
        if let Some(reason) = skipped {
            tracing::warn!(agent = self.name(), reason, "a scheduled firing is skipped");
            return (None, next);
        }
        let (id, cascade) = (ArtifactId::generate(now), CorrelationId::generate(now));
        let trail = Arc::new(Trail::new(cascade.clone()));
        let header = Header { info: Tick::INFO, id, created_at: now, trail, origin: None, markings: None };
        let tick = AnyArtifact::new(header, Tick::new(self.name(), next.fired, due));
        (Some(tick), Progress { fired: next.fired + 1, cascade: Some(cascade), ..next })
    }

    /// Tries until the store takes it. The tick keeps its id, so it lands once.
    async fn commit(&self, tick: Option<AnyArtifact>, progress: &Progress) {
        let gate = self.runtime.plan.agents[self.agent].gates.start;
        loop {
            let verdicts = [Verdict::new(gate, 0, None, Finding::Accepted)].into_iter().collect();
            let arrival = tick.clone().map(|token| Arrival { token, plain: false, embargo: None, verdicts });
            let chose_id = self.runtime.settings.store.durable().is_some();
            let change = Change {
                offer: None,
                arrivals: arrival.into_iter().collect(),
                kind: ChangeKind::Publish { chose_id, chose_cascade: false },
                work: vec![(Pending::schedule_key(self.name()), Some(Pending::Schedule(progress.clone())))],
            };
            match self.runtime.submit(Caller::Program, &mut Some(change)).await {
                Err(Error::Store(_)) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
                Ok(_) => return,
                // The flock is ending, and will abort this task.
                Err(_) => std::future::pending().await,
            }
        }
    }
}
