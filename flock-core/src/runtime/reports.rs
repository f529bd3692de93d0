//! Collects what the next report says, and sends the matching events.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::report_log::ReportLog;
use super::{Locked, Runtime};
use crate::agent::journal::Journal;
use crate::agent::run::Run;
use crate::board::Start;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, CorrelationId, Event, Expired, ExpiryReason, Failure, Report, Retention, RunId, Withheld};

const MAX_MODEL_RUNS: usize = 10_000;

pub(super) struct Reports {
    failures: ReportLog<Failure>,
    expiries: ReportLog<Expired>,
    withheld: ReportLog<Withheld>,
    /// The newest unreported runs of this process that called a model.
    model_runs: VecDeque<RunRecord>,
    /// How many artifacts retention has removed since the last report.
    pub(super) forgotten: usize,
}

impl Reports {
    pub(super) fn new(retention: Option<Retention>) -> Self {
        let limit = retention.map_or(usize::MAX, |retention| retention.reports.max(1));
        Self {
            failures: ReportLog::new(limit),
            expiries: ReportLog::new(limit),
            withheld: ReportLog::new(limit),
            model_runs: VecDeque::new(),
            forgotten: 0,
        }
    }

    /// Takes back the failure of a run that is being retried.
    pub(super) fn retract_failure(&mut self, agent: &str, retry: &Start<AnyArtifact>) {
        let inputs: Vec<_> = retry.inputs.iter().map(|input| input.id().clone()).collect();
        self.failures.retract(RunId::derive(agent, &inputs));
    }

    /// Keeps a run that has ended in this process, if it called a model.
    pub(super) fn add_model_run(&mut self, run: &RunRecord) {
        if run.usage().calls() == 0 {
            return;
        }
        if self.model_runs.len() == MAX_MODEL_RUNS {
            self.model_runs.pop_front();
        }
        self.model_runs.push_back(run.clone());
    }
}

impl Runtime {
    /// Adds to a cascade's report what only the store has: its usage, and the failures that an earlier process has seen
    /// or that retention has dropped from the reports.
    pub(super) async fn add_history(&self, report: &mut Report, cascade: &CorrelationId) {
        let is_durable = self.store().durable().is_some();
        if !self.uses_engines && !is_durable && self.settings.retention.is_none() && !cascade.is_call() {
            return;
        }
        let added = self.store().tally(cascade, |tally| {
            let known: HashSet<_> = report.failures.iter().map(Failure::run_id).collect();
            report.failures.splice(..0, tally.failures().filter(|it| !known.contains(&it.run_id())).cloned());
            report.model_runs = tally.model_runs.clone();
            report.usage = tally.spending.usage;
            if is_durable || cascade.is_call() {
                report.withheld = tally.withheld.clone();
            }
        });
        if let Err(error) = added.await {
            tracing::error!(%error, "the report lacks the cascade's history");
        }
    }
}

/// The `report_` methods are for what has happened in any process.
impl Locked<'_> {
    #[inline]
    pub(crate) fn report_published(&mut self, artifact: &AnyArtifact) {
        self.state.events.tell_observers(|observer| observer.published(artifact));
        self.state.events.emit(|| Event::Published(artifact.clone()));
    }

    pub(crate) fn report_finished(&mut self, run: &RunRecord) {
        // What goes wrong in an inner workflow is reported by its caller, unless that handles it.
        if let Some(failure) = run.failure.as_ref().filter(|_| !run.lineage.is_inner()) {
            self.state.reports.failures.push(failure.clone(), run.lineage.clone(), Some(run.id()));
        }
        self.state.events.tell_observers(|observer| observer.finished(run));
        self.state.events.emit(|| Event::RunFinished(run.clone()));
    }

    /// Only the process that retries a run withdraws its failure, and may do so before it has heard of that. So each
    /// process withdraws it again when it hears of the run's next end.
    #[cfg(feature = "cluster")]
    pub(crate) fn report_finished_anywhere(&mut self, run: RunRecord) {
        self.state.reports.failures.retract(run.id());
        self.report_finished(&run);
    }

    pub(crate) fn report_suspended(&mut self, run: &Run) {
        self.state.events.emit(|| Event::RunWaiting {
            run_id: run.id(),
            agent: run.agent.name().to_string(),
            correlation_id: run.lineage.cascade.clone(),
            is_for_person: run.journal().is_some_and(Journal::has_open_question),
            visibility: run.visibility(self.runtime.clock.now()),
        });
    }

    pub(crate) fn report_expired(&mut self, expired: &Expired) {
        if !expired.lineage.is_inner() || expired.reason == ExpiryReason::Late {
            self.state.reports.expiries.push(expired.clone(), expired.lineage.clone(), None);
        }
        self.state.events.emit(|| Event::Expired(expired.clone()));
    }

    pub(crate) fn report_withheld(&mut self, withheld: Withheld) {
        self.state.events.followers.note_withheld(&withheld);
        let lineage = withheld.lineage.clone();
        if !lineage.is_inner() {
            self.state.reports.withheld.push(withheld, lineage, None);
        }
    }

    /// All that no report has shown yet. The driver adds what waits.
    pub(crate) fn take_report(&mut self) -> Report {
        let reports = &mut self.state.reports;
        let (failures, omitted_failures) = reports.failures.take_unread();
        let (expired, omitted_expiries) = reports.expiries.take_unread();
        let (withheld, omitted_withheld) = reports.withheld.take_unread();
        Report {
            failures,
            expired,
            withheld,
            omitted: omitted_failures + omitted_expiries + omitted_withheld,
            forgotten: std::mem::take(&mut reports.forgotten),
            usage: self.runtime.services.meters.flock.spent(),
            model_runs: reports.model_runs.drain(..).collect(),
            halted: self.state.halted.clone(),
            ..Report::default()
        }
    }

    /// Keeps the items of a report on a part of `cascade` out of the flock-wide reports.
    pub(crate) fn mark_as_read(&mut self, cascade: &CorrelationId, shown: &Report) {
        let reports = &mut self.state.reports;
        let failed: HashSet<_> = shown.failures.iter().map(Failure::run_id).collect();
        let expired: HashSet<_> = shown.expired.iter().map(Expired::artifact).collect();
        let withheld: HashSet<_> = shown.withheld.iter().map(Withheld::artifact).collect();
        reports.failures.read_where(cascade, |it| failed.contains(&it.run_id()));
        reports.expiries.read_where(cascade, |it| expired.contains(it.artifact()));
        reports.withheld.read_where(cascade, |it| withheld.contains(it.artifact()));
    }

    /// All that is kept of one cascade, shown before or not. The driver adds what waits.
    pub(crate) fn cascade_report(&mut self, cascade: &CorrelationId) -> Report {
        let reports = &mut self.state.reports;
        Report {
            failures: reports.failures.read_cascade(cascade),
            expired: reports.expiries.read_cascade(cascade),
            withheld: reports.withheld.read_cascade(cascade),
            halted: self.state.halted.clone(),
            ..Report::default()
        }
    }
}
