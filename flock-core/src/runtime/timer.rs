//! The task that fires one schedule.

use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Time;
use crate::board::{AgentId, Arrival, GateMatch, MatchOutcome};
use crate::data::artifact::Header;
use crate::data::lineage::Lineage;
use crate::runtime::{Caller, Runtime};
use crate::spec::calendar::Calendar;
use crate::spec::tick::Tick;
use crate::spec::{Missed, ScheduleSpec, When};
use crate::store::{Change, ChangeKind, Pending, Progress, Publishing};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, FlockType};

/// A firing that comes later than this was missed.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub(crate) struct Timer {
    runtime: Arc<Runtime>,
    agent: AgentId,
    pub(crate) spec: ScheduleSpec,
    calendar: Calendar,
}

pub(crate) async fn keep_time(runtime: Arc<Runtime>, agent: AgentId, stored: Option<Progress>) {
    let Some(timer) = Timer::new(&runtime, agent) else { return };
    let mut progress = match stored.filter(|stored| stored.times == timer.times()) {
        Some(stored) => stored,
        None => {
            // On record at once, or a program that restarts often would never get to its first firing.
            let first = timer.begin(runtime.clock.started_at());
            timer.commit(None, &first).await;
            first
        }
    };
    while let Some(due) = timer.next_due(&progress) {
        tokio::time::sleep(due.since(runtime.clock.now())).await;
        let is_busy = progress.cascade.iter().any(|id| runtime.locked(|it| it.state.board.active_runs(id) > 0));
        let missed_before = runtime.clock.now().before(GRACE).max(runtime.clock.started_at());
        let (tick, next) = timer.decide(due, progress, missed_before, is_busy);
        timer.commit(tick, &next).await;
        progress = next;
    }
}

impl Timer {
    /// `None` if the agent has no schedule.
    pub(crate) fn new(runtime: &Arc<Runtime>, agent: AgentId) -> Option<Self> {
        let spec = runtime.agents[agent].declared.schedule?;
        Some(Self { runtime: runtime.clone(), agent, spec, calendar: Calendar::new(spec.when).ok()? })
    }

    pub(crate) fn name(&self) -> &str {
        self.runtime.agents[self.agent].name()
    }

    pub(crate) fn times(&self) -> String {
        match self.spec.when {
            When::Every(period) => format!("every {} µs", period.as_micros()),
            When::Once { unix_micros } => format!("at {unix_micros}"),
            When::Cron { pattern, zone } => format!("{pattern} in {zone}"),
        }
    }

    pub(crate) fn begin(&self, now: Time) -> Progress {
        Progress { times: self.times(), fired: 0, due: self.calendar.first(now, self.spec.after), cascade: None }
    }

    pub(crate) fn next_due(&self, progress: &Progress) -> Option<Time> {
        progress.due.filter(|_| self.spec.max_repeats.is_none_or(|limit| progress.fired < limit))
    }

    /// `is_busy` is about the last firing.
    pub(crate) fn decide(
        &self,
        due: Time,
        progress: Progress,
        missed_before: Time,
        is_busy: bool,
    ) -> (Option<Arrival<AnyArtifact>>, Progress) {
        let now = self.runtime.clock.now().max(due);
        let due = if self.spec.missed == Missed::All { due } else { self.calendar.latest(due, now) };
        let is_missed = due < missed_before;
        let skipped = match self.spec.missed {
            Missed::Skip if is_missed => Some("it was missed"),
            Missed::All if is_missed => None,
            _ => (!self.spec.may_overlap && is_busy).then_some("the last has not ended"),
        };
        let next = Progress { due: self.calendar.following(due), ..progress };
        if let Some(reason) = skipped {
            tracing::warn!(agent = self.name(), reason, "a scheduled firing is skipped");
            return (None, next);
        }
        let (id, cascade) = (ArtifactId::generate(now), CorrelationId::generate(now));
        let lineage = Arc::new(Lineage::new(cascade.clone()));
        let header = Header { info: Tick::INFO, id, created_at: now, lineage, origin: None, metadata: None };
        let artifact = AnyArtifact::new(header, Tick::new(self.name(), next.fired, due));
        let gate_match =
            GateMatch::new(self.runtime.plan.agents[self.agent].gates.start, 0, None, MatchOutcome::Accepted);
        let tick = Arrival { artifact, plain: false, embargo: None, matches: [gate_match].into_iter().collect() };
        (Some(tick), Progress { fired: next.fired + 1, cascade: Some(cascade), ..next })
    }

    /// Tries until the store takes it. The tick keeps its id, so it lands once.
    async fn commit(&self, tick: Option<Arrival<AnyArtifact>>, progress: &Progress) {
        loop {
            let chose_id = self.runtime.store().durable().is_some();
            let change = Change {
                decided_subject: None,
                withheld: Vec::new(),
                arrivals: tick.iter().cloned().collect(),
                kind: ChangeKind::Publish(Publishing { chose_id, ..Publishing::default() }),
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
