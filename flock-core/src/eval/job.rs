//! An evaluation without Rust types: checks what was asked for, runs the trials, and makes the report.

use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::baseline::Fingerprints;
use super::expectation::Expectation;
use super::progress::{OnProgress, ProgressReporter};
use super::report::{CaseResult, Trial};
use super::sandbox::Sandbox;
use super::score::Scorer;
use super::subject::{Subject, SubjectKind};
use super::text::describe_values;
use super::trial::TrialRunner;
use super::{Baseline, Report};
use crate::agent::registered::RegisteredAgent;
use crate::data::types::Value;
use crate::runtime::Runtime;
use crate::{Error, Result};

/// The report keeps the outputs of each.
const MAX_TRIALS: usize = 10_000_000;

pub(super) struct Job<'a> {
    pub(super) runtime: &'a Arc<Runtime>,
    pub(super) subject: Subject,
    pub(super) cases: Vec<JobCase>,
    /// Those of the dataset, for the report.
    pub(super) notes: &'a [String],
    /// The Rust type of what the cases expect, if they have one.
    pub(super) expected_type: Option<TypeId>,
    /// Each is told the position of a case.
    pub(super) scorers: Vec<Scorer<'a, usize>>,
    pub(super) scores_each_field: bool,
    /// What the report is going to be compared with.
    pub(super) baseline: Option<&'a Baseline>,
    pub(super) repeats: usize,
    pub(super) concurrency: usize,
    pub(super) timeout: Duration,
    pub(super) on_progress: Option<OnProgress<'a>>,
}

pub(super) struct JobCase {
    pub(super) name: String,
    pub(super) inputs: Vec<Value>,
    pub(super) expected: Json,
    /// `expected` with its sets in order, if a Rust type says where it has any.
    pub(super) canonical_expected: Option<Json>,
}

impl<'a> Job<'a> {
    pub(super) fn new(runtime: &'a Arc<Runtime>, subject: Subject) -> Self {
        Self {
            runtime,
            subject,
            cases: Vec::new(),
            notes: &[],
            expected_type: None,
            scorers: Vec::new(),
            scores_each_field: false,
            baseline: None,
            repeats: 1,
            concurrency: 8,
            timeout: Duration::from_secs(600),
            on_progress: None,
        }
    }

    /// Boxed, so that it is compiled once, and not for each type of evaluation.
    pub(super) fn run(self) -> BoxFuture<'a, Result<Report>> {
        Box::pin(self.check_and_run())
    }

    async fn check_and_run(mut self) -> Result<Report> {
        self.check_settings().and_then(|()| self.check_cases()).map_err(Error::InvalidArgument)?;
        let expectation = Expectation::find(&self.subject, &self.cases, self.expected_type).map(Arc::new);
        if self.scorers.is_empty() || self.scores_each_field {
            let expectation = expectation.clone().map_err(Error::InvalidArgument)?;
            self.scorers.extend(expectation.scorers(self.scores_each_field));
        }
        self.check_scorers().map_err(Error::InvalidArgument)?;
        self.check_agents()?;

        let score_names: Arc<[String]> = self.scorers.iter().map(|scorer| scorer.name.clone()).collect();
        let mut fingerprints = Fingerprints::default();
        let mut results = Vec::new();
        for case in &self.cases {
            results.push(CaseResult {
                name: case.name.clone(),
                fingerprint: fingerprints.of(case)?,
                input: describe_values(&case.inputs),
                expected: case.expected.clone(),
                expected_labels: Vec::new(),
                score_names: score_names.clone(),
                trials: Vec::new(),
            });
        }
        if let Some(baseline) = self.baseline {
            baseline.align(&score_names, &results)?;
        }

        let unmatched = expectation.as_ref().err().cloned();
        let notes = self.notes(unmatched.as_deref())?;

        let started_at = Instant::now();
        let trials = self.run_trials().await;
        self.runtime.services.commit_flock_budget().await;
        for (position, trial) in trials? {
            results[position].trials.push(trial);
        }
        Ok(Report {
            subject: self.subject.name().to_owned(),
            matrices: expectation.map(|it| it.confusion_matrices(&mut results)).unwrap_or_default(),
            unmatched,
            escalated: self.subject.escalated_questions(),
            notes,
            score_names,
            cases: results,
            duration: started_at.elapsed(),
        })
    }

    /// What a reader of the report must know to trust it.
    fn notes(&self, unmatched: Option<&str>) -> Result<Vec<String>> {
        let mut notes = self.notes.to_vec();
        if let Some(why) = unmatched.filter(|_| Expectation::is_mostly_labels(&self.subject, &self.cases)) {
            notes.push(format!("There is no confusion matrix, since {why}"));
        }
        let taught = self.subject.count_examples_among(self.cases.iter().map(|case| &case.inputs[..]))?;
        if taught > 0 {
            notes.push(format!("Cases that flatter the scores, since their input is that of an example: {taught}"));
        }
        Ok(notes)
    }

    /// Each trial with the position of its case, in the order in which they started.
    async fn run_trials(&mut self) -> Result<Vec<(usize, Trial)>> {
        let total = self.cases.len() * self.repeats;
        let mut progress = ProgressReporter::new(self.subject.name(), total, self.on_progress.take());
        let concurrency = self.allowed_concurrency();
        let sandbox = Sandbox::new(self.runtime, &self.subject, self.inner_agents(), self.timeout);
        let runner = &TrialRunner { sandbox, subject: &self.subject, cases: &self.cases, scorers: &self.scorers };
        let case_count = self.cases.len();

        let mut unstarted = 0..total;
        let mut running = FuturesUnordered::new();
        let mut ended = Vec::new();
        loop {
            for number in unstarted.by_ref().take(concurrency - running.len()) {
                running.push(async move { (number, runner.run(number % case_count).await) });
            }
            let Some((number, trial)) = progress.redraw_until(running.next()).await else { break };
            let trial = trial?;
            progress.count(&trial);
            ended.push((number, trial));
            // An agent that never waits would keep the thread for the whole evaluation.
            tokio::task::coop::consume_budget().await;
        }
        ended.sort_unstable_by_key(|(number, _)| *number);
        Ok(ended.into_iter().map(|(number, trial)| (number % case_count, trial)).collect())
    }

    /// The board of a workflow applies the limits itself. An invoked agent, such as a judge, has none.
    fn allowed_concurrency(&self) -> usize {
        let subject = if let SubjectKind::Agent(agent) = &self.subject.0 { Some(agent) } else { None };
        let limits = self.judges().chain(subject).filter_map(|agent| agent.declared.max_concurrency);
        limits.fold(self.concurrency.min(self.runtime.settings.max_concurrency), usize::min).max(1)
    }

    fn check_settings(&self) -> Result<(), String> {
        let limits = [
            ("repeats", self.repeats == 0),
            ("concurrency", self.concurrency == 0),
            ("timeout", self.timeout.is_zero()),
        ];
        if let Some((name, _)) = limits.iter().find(|(_, is_zero)| *is_zero) {
            return Err(format!("`{name}` is 0, so no case could run"));
        }
        if self.cases.len().saturating_mul(self.repeats) > MAX_TRIALS {
            return Err(format!("the cases times their repeats may be {MAX_TRIALS}, and these are more"));
        }
        if self.cases.is_empty() { Err("there are no cases to evaluate".to_owned()) } else { Ok(()) }
    }

    fn check_cases(&self) -> Result<(), String> {
        for JobCase { name, inputs, .. } in &self.cases {
            for input in inputs {
                if !self.subject.accepts(input.info) {
                    return Err(format!(
                        "{name:?} has a `{}`, which is no input of {}",
                        input.info.name,
                        self.subject.name()
                    ));
                }
                input.validate().map_err(|error| format!("the input of {name:?} is invalid: {error}"))?;
            }
        }
        Ok(())
    }

    fn check_scorers(&self) -> Result<(), String> {
        let outputs = self.subject.outputs();
        let mut names = HashSet::default();
        for Scorer { name, reads, .. } in &self.scorers {
            if !names.insert(name) {
                return Err(format!("two scores are named {name:?}: rename one"));
            }
            if let Some(unknown) = reads.iter().find(|read| !outputs.iter().any(|output| output.info.is(read))) {
                let (unknown, subject) = (unknown.name, self.subject.name());
                return Err(format!("the score {name:?} takes a `{unknown}`, which {subject} does not publish"));
            }
        }
        Ok(())
    }

    fn judges(&self) -> impl Iterator<Item = &Arc<RegisteredAgent>> {
        self.scorers.iter().filter_map(|scorer| scorer.judge.as_ref()).map(|judge| &judge.agent)
    }

    /// Those of the workflows that the subject and its judges use, each once.
    fn inner_agents(&self) -> Vec<Arc<RegisteredAgent>> {
        let callers = self.subject.agents().iter().chain(self.judges());
        let mut names = HashSet::default();
        let inner = callers.flat_map(|caller| self.runtime.agents_under(caller));
        inner.filter(|agent| names.insert(agent.name().clone())).collect()
    }

    /// The agents need not be in the flock, so `build()` may not have checked them.
    fn check_agents(&self) -> Result<()> {
        let inner_agents = self.inner_agents();
        let agents = self.subject.agents().iter().chain(self.judges()).chain(&inner_agents);
        let problems: Vec<_> = agents.flat_map(|agent| agent.unmet_needs(&self.runtime.services.resources)).collect();
        if problems.is_empty() { Ok(()) } else { Err(Error::Misconfigured(problems.join("; "))) }
    }
}
