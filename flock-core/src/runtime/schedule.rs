//! Decides when a schedule fires, and makes its tick. Each driver has its own way to wake at that time.

use std::sync::Arc;

use crate::base::clock::Time;
use crate::board::{AgentId, Arrival, GateMatch, MatchOutcome};
use crate::data::artifact::Header;
use crate::data::lineage::Lineage;
use crate::runtime::Runtime;
use crate::spec::calendar::Calendar;
use crate::spec::tick::Tick;
use crate::spec::{Missed, ScheduleSpec, When};
use crate::store::Progress;
use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType};

pub(crate) struct Timer {
    runtime: Arc<Runtime>,
    agent: AgentId,
    pub(crate) spec: ScheduleSpec,
    calendar: Calendar,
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
}
