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
use crate::store::ScheduleProgress;
use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType};

/// The schedule of one agent. Where it stands is kept apart, in a [`ScheduleProgress`] that is committed with each
/// firing.
pub(crate) struct AgentSchedule {
    runtime: Arc<Runtime>,
    agent: AgentId,
    pub(crate) spec: ScheduleSpec,
    calendar: Calendar,
}

impl AgentSchedule {
    /// `None` if the agent has no schedule.
    pub(crate) fn new(runtime: &Arc<Runtime>, agent: AgentId) -> Option<Self> {
        let spec = runtime.agents[agent].declared.schedule?;
        let calendar = Calendar::new(spec.when).ok()?;
        Some(Self { runtime: runtime.clone(), agent, spec, calendar })
    }

    pub(crate) fn name(&self) -> &str {
        self.runtime.agents[self.agent].name()
    }

    /// The firing times as text, by which a restart sees that they have changed. It is part of the stored format.
    pub(crate) fn times_as_text(&self) -> String {
        match self.spec.when {
            When::Every(period) => format!("every {} µs", period.as_micros()),
            When::Once { unix_micros } => format!("at {unix_micros}"),
            When::Cron { pattern, zone } => format!("{pattern} in {zone}"),
        }
    }

    /// The progress of a schedule that starts `now`.
    pub(crate) fn initial_progress(&self, now: Time) -> ScheduleProgress {
        ScheduleProgress {
            times: self.times_as_text(),
            fired: 0,
            due: self.calendar.first(now, self.spec.after),
            cascade: None,
        }
    }

    /// `None` once the schedule has ended.
    pub(crate) fn next_due(&self, progress: &ScheduleProgress) -> Option<Time> {
        progress.due.filter(|_| self.spec.max_repeats.is_none_or(|limit| progress.fired < limit))
    }

    /// Fires or skips the firing that is `due`. Gives the tick to publish, if any, and the progress to commit with it.
    ///
    /// A firing that was due before `missed_before` counts as missed. With `is_busy`, the last firing still has runs.
    pub(crate) fn fire_or_skip(
        &self,
        due: Time,
        progress: ScheduleProgress,
        missed_before: Time,
        is_busy: bool,
    ) -> (Option<Arrival<AnyArtifact>>, ScheduleProgress) {
        let now = self.runtime.clock.now().max(due);
        // Unless every missed firing is made up for, only the latest counts.
        let due = if self.spec.missed == Missed::All { due } else { self.calendar.latest(due, now) };
        let is_missed = due < missed_before;
        let reason_to_skip = match self.spec.missed {
            Missed::Skip if is_missed => Some("it was missed"),
            Missed::All if is_missed => None,
            _ => (!self.spec.may_overlap && is_busy).then_some("the last has not ended"),
        };
        let next = ScheduleProgress { due: self.calendar.next_after(due), ..progress };
        if let Some(reason) = reason_to_skip {
            tracing::warn!(agent = self.name(), reason, "a scheduled firing is skipped");
            return (None, next);
        }
        let tick = self.tick(next.fired, due, now);
        let cascade = tick.artifact.correlation_id().clone();
        (Some(tick), ScheduleProgress { fired: next.fired + 1, cascade: Some(cascade), ..next })
    }

    /// A tick begins a new cascade, and goes straight to the gate of its agent.
    fn tick(&self, iteration: u64, due: Time, now: Time) -> Arrival<AnyArtifact> {
        let id = ArtifactId::generate(now);
        let lineage = Arc::new(Lineage::new(CorrelationId::generate(now)));
        let header = Header { info: Tick::INFO, id, created_at: now, lineage, origin: None, metadata: None };
        let artifact = AnyArtifact::new(header, Tick::new(self.name(), iteration, due));
        let gate = self.runtime.plan.agents[self.agent].gates.start;
        let gate_match = GateMatch::new(gate, 0, None, MatchOutcome::Accepted);
        Arrival { artifact, is_uncorrelated: false, embargo: None, matches: [gate_match].into_iter().collect() }
    }
}
