//! What a call keeps of the events that follow from its inputs.
//!
//! What an inner workflow makes, and what goes wrong in it, is its calling run's to pass on, and so is left out.
//!
//! Unlike a queue of events, it loses nothing. So the answer of a call does not depend on what retention has left.

use std::sync::Arc;

use foldhash::HashMap;

use super::Event;
use crate::data::artifact::{EXTERNAL, Header, Origin};
use crate::data::record::RunRecord;
use crate::data::types::TypeInfo;
use crate::{AnyArtifact, Expired, ExpiryReason, Failure, Report, Withheld};

#[derive(Default)]
pub(crate) struct Trail {
    output_types: Vec<&'static TypeInfo>,
    /// Rises with everything that happens to the call.
    pub(crate) progress: u64,
    /// The inputs and all that descends from them, each after its parents.
    pub(crate) descendants: Vec<Header>,
    /// In the order in which they were committed.
    pub(crate) outputs: Vec<AnyArtifact>,
    /// Those that no retry has mended, each with the `progress` at which it came.
    failures: HashMap<Arc<Origin>, (u64, Failure)>,
    expired: Vec<Expired>,
    withheld: Vec<Withheld>,
    model_runs: Vec<RunRecord>,
}

impl Trail {
    pub(crate) fn new(output_types: Vec<&'static TypeInfo>) -> Self {
        Self { output_types, ..Self::default() }
    }

    /// False for an event that has no bearing on the answer, such as a token.
    pub(super) fn add(&mut self, event: &Event) -> bool {
        match event {
            Event::Published(artifact) if artifact.header().lineage.is_inner() => {}
            Event::Published(artifact) => self.add_artifact(artifact),
            Event::RunFinished(run) => self.add_run(run),
            // The gate has fired without it, as it was declared to.
            Event::Expired(expired) if expired.reason() == ExpiryReason::Late => {}
            Event::Expired(expired) if expired.lineage.is_inner() => {}
            Event::Expired(expired) => self.expired.push(expired.clone()),
            _ => return false,
        }
        self.progress += 1;
        true
    }

    pub(super) fn add_withheld(&mut self, withheld: &Withheld) {
        if !withheld.lineage.is_inner() {
            self.withheld.push(withheld.clone());
        }
        self.progress += 1;
    }

    /// Adds the records that a store has of the time before the trail began.
    pub(crate) fn add_past(&mut self, runs: Vec<RunRecord>, expired: Vec<Expired>, withheld: &[Withheld]) {
        for event in runs.into_iter().map(Event::RunFinished).chain(expired.into_iter().map(Event::Expired)) {
            self.add(&event);
        }
        withheld.iter().for_each(|withheld| self.add_withheld(withheld));
    }

    fn add_artifact(&mut self, artifact: &AnyArtifact) {
        let header = artifact.header();
        self.descendants.push(header.clone());
        let is_wanted = self.output_types.iter().any(|info| info.name_hash == header.info.name_hash);
        if !is_wanted {
            return;
        }
        if artifact.is_answer() && header.info.question.is_some() {
            // A person's decision replaces the unsure one, which is its parent.
            self.outputs.retain(|output| !artifact.parents().contains(output.id()));
            self.outputs.push(artifact.clone());
        } else if artifact.produced_by() != EXTERNAL && !artifact.is_question_or_answer() {
            self.outputs.push(artifact.clone());
        }
    }

    fn add_run(&mut self, run: &RunRecord) {
        if run.usage().calls() > 0 {
            self.model_runs.push(run.clone());
        }
        // A run and its retries have the same origin.
        match run.failure().filter(|_| !run.lineage.is_inner()) {
            Some(failure) => _ = self.failures.insert(run.origin.clone(), (self.progress, failure.clone())),
            None => _ = self.failures.remove(&run.origin),
        }
    }

    /// Whether a run has failed, an input has expired, or an artifact was withheld.
    pub(crate) fn has_gone_wrong(&self) -> bool {
        !(self.failures.is_empty() && self.expired.is_empty() && self.withheld.is_empty())
    }

    /// The report on the call alone. The driver knows what waits.
    pub(crate) fn into_report(self) -> Report {
        let mut failures = Vec::from_iter(self.failures.into_values());
        failures.sort_unstable_by_key(|(progress, _)| *progress);
        Report {
            failures: failures.into_iter().map(|(_, failure)| failure).collect(),
            expired: self.expired,
            withheld: self.withheld,
            usage: self.model_runs.iter().map(RunRecord::usage).sum(),
            model_runs: self.model_runs.into_iter().collect(),
            ..Report::default()
        }
    }
}
