//! Describes a [`Job`] whose types are known only at run time.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod judge;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value as Json, json};

pub use self::judge::JsonJudge;
pub(crate) use super::dataset::untyped::{CaseTypes, Member};
use super::expectation::json_of;
use super::job::{Job, JobCase};
use super::score::{Score, Scored, Scorer};
use super::subject::{Subject, SubjectKind};
use super::{Baseline, Progress, Report, Trial};
use crate::data::types::{TypeInfo, Value};
use crate::spec::OutputSpec;
use crate::{Error, Flock, Result};

/// One case of a [`JsonEvaluation`].
#[derive(Clone, Debug)]
pub struct JsonCase {
    /// What the report calls it.
    pub name: String,
    /// For an agent, in the order of its gate.
    pub inputs: Vec<(&'static TypeInfo, Json)>,
    /// The whole output, some of its fields, or a label. For several outputs, an object with those by type name.
    pub expected: Json,
}

/// An [`Evaluation`](super::Evaluation) by names and JSON. Its methods mean what they mean there.
#[must_use = "nothing is evaluated until this is awaited"]
pub struct JsonEvaluation<'a>(Job<'a>);

impl<'a> JsonEvaluation<'a> {
    /// Evaluates the agent of this name, or else all the agents of the flock as one workflow.
    pub fn new<W>(flock: &'a Flock<W>, agent: Option<&str>, cases: Vec<JsonCase>) -> Result<Self> {
        let runtime = flock.runtime();
        let subject = match agent {
            Some(name) => Subject::agent(runtime.agent(name).ok_or_else(|| Error::UnknownAgent(name.into()))?.clone()),
            None => Subject::all_agents(runtime),
        };
        let mut job = Job::new(runtime, subject);
        for JsonCase { name, inputs, expected } in cases {
            let read = |(info, json): &(&'static TypeInfo, Json)| match info.read_json(json) {
                Ok(payload) => Ok(Value { info, payload }),
                Err(error) => Err(Error::InvalidArgument(format!("the input of {name:?} is invalid: {error}"))),
            };
            let inputs = inputs.iter().map(read).collect::<Result<_>>()?;
            job.cases.push(JobCase { name, inputs, expected, canonical_expected: None });
        }
        Ok(Self(job))
    }

    /// Adds a score of what the case expects and the output. Several outputs are an object by type name.
    pub fn score<S: Score>(
        mut self,
        name: impl Into<String>,
        score: impl Fn(&Json, &Json) -> S + Send + Sync + 'a,
    ) -> Self {
        let expected: Vec<_> = self.0.cases.iter().map(|case| case.expected.clone()).collect();
        let results = self.0.subject.results();
        let apply = Arc::new(move |position: &usize, outputs: &[Value]| {
            Ok(Scored::Number(score(&expected[*position], &results_as_json(&results, outputs)?).into_number()))
        });
        self.0.scorers.push(Scorer { name: name.into(), reads: Vec::new(), judge: None, apply });
        self
    }

    /// Adds the score `match`, and if the cases expect several fields or outputs, a score for each that they all have.
    pub fn score_each_field(mut self) -> Self {
        self.0.scores_each_field = true;
        self
    }

    /// Adds a score for each judge, and takes the judges out of a workflow. `references` has for each case the values
    /// that only judges consume, by type name.
    pub fn judges(mut self, judges: &[JsonJudge], references: &[Json]) -> Self {
        if let SubjectKind::Workflow(_, agents) = &mut self.0.subject.0 {
            agents.retain(|agent| !judges.iter().any(|judge| Arc::ptr_eq(&judge.agent, agent)));
        }
        for (case, references) in self.0.cases.iter_mut().zip(references) {
            // A case whose reference has changed is another case to a baseline.
            if references.as_object().is_some_and(|by_type| !by_type.is_empty()) {
                case.canonical_expected = Some(json!([case.expected, references]));
            }
        }
        for judge in judges {
            let inputs = self.0.cases.iter().map(|case| case.inputs.clone());
            self.0.scorers.push(judge.clone().into_scorer(inputs.zip(references.to_vec()).collect()));
        }
        self
    }

    /// Refuses, before anything runs, cases and scores that could not be compared with `baseline`.
    pub fn baseline(mut self, baseline: &'a Baseline) -> Self {
        self.0.baseline = Some(baseline);
        self
    }

    /// Runs each case this often.
    pub fn repeats(mut self, repeats: usize) -> Self {
        self.0.repeats = repeats;
        self
    }

    /// Sets how many cases run at once.
    pub fn concurrency(mut self, cases: usize) -> Self {
        self.0.concurrency = cases;
        self
    }

    /// Fails a case that takes longer than this.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = timeout;
        self
    }

    /// Calls `report` each time that a case has run.
    pub fn on_progress(mut self, report: impl FnMut(Progress) + Send + 'a) -> Self {
        self.0.on_progress = Some(Box::new(report));
        self
    }
}

/// The outputs of a trial, each as `{"type": .., "payload": ..}`.
pub fn outputs_as_json(trial: &Trial) -> Json {
    trial.outputs.iter().map(|output| json!({"type": output.info.name, "payload": json_of(output).ok()})).collect()
}

fn results_as_json(results: &[&OutputSpec], outputs: &[Value]) -> Result<Json, String> {
    let mut by_name = serde_json::Map::new();
    for result in results {
        let values = outputs.iter().filter(|output| output.info.is(result.info));
        let mut values = values.map(json_of).collect::<Result<Vec<_>, _>>()?;
        let is_list = result.amount.bounds().1 > 1 || values.len() > 1;
        by_name.insert(result.info.name.into(), if is_list { values.into() } else { values.pop().into() });
    }
    if by_name.values().all(Json::is_null) {
        return Err("it gave no output".to_owned());
    }
    Ok(if let [only] = results { by_name[only.info.name].take() } else { by_name.into() })
}

impl<'a> IntoFuture for JsonEvaluation<'a> {
    type Output = Result<Report>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.0.run()
    }
}

impl fmt::Debug for JsonEvaluation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonEvaluation").field("subject", &self.0.subject.name()).finish_non_exhaustive()
    }
}
