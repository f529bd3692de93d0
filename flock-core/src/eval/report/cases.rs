//! What came of each case, and of each of its repeats.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use crate::Usage;
use crate::data::types::{Value, Values};
use crate::eval::score::pick;

/// What came of one case.
#[derive(Clone, Debug)]
pub struct CaseResult {
    pub(in crate::eval) name: String,
    /// A hash of the input and of what is expected.
    pub(in crate::eval) fingerprint: String,
    /// As a report prints it.
    pub(in crate::eval) input: String,
    pub(in crate::eval) expected: Json,
    /// By the name of a confusion matrix.
    pub(in crate::eval) expected_labels: Vec<(String, String)>,
    pub(in crate::eval) score_names: Arc<[String]>,
    pub(in crate::eval) trials: Vec<Trial>,
}

impl CaseResult {
    /// The name that the case has in its dataset.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The mean of a score over the case's repeats. `None` if no score has this name.
    pub fn score(&self, name: &str) -> Option<f64> {
        Some(self.mean(self.score_names.iter().position(|known| known == name)?))
    }

    /// The row that the case has in the [`ConfusionMatrix`](super::ConfusionMatrix) of this name.
    pub fn expected_label(&self, matrix: &str) -> Option<&str> {
        self.expected_labels.iter().find(|(name, _)| name == matrix).map(|(_, label)| label.as_str())
    }

    /// One for each repeat.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    pub(in crate::eval) fn mean(&self, score: usize) -> f64 {
        self.trials.iter().map(|trial| trial.scores[score]).sum::<f64>() / self.trials.len() as f64
    }
}

/// One run of an agent or a workflow on one case.
#[derive(Clone, Debug)]
pub struct Trial {
    pub(in crate::eval) outputs: Vec<Value>,
    pub(in crate::eval) failure: Option<String>,
    /// In the order of the report's scores.
    pub(in crate::eval) scores: Vec<f64>,
    pub(in crate::eval) judge_failure: Option<String>,
    pub(in crate::eval) usage: Usage,
    pub(in crate::eval) judge_usage: Usage,
    pub(in crate::eval) duration: Duration,
}

impl Trial {
    /// Its output of type `T`, such as a `Decision<Route>` with its probabilities, if it gave one.
    pub fn output<T: Values>(&self) -> Option<T> {
        pick(&self.outputs).ok()
    }

    /// Why it has failed, and so has 0 in every score.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Why a judge gave no verdict on it, so that it has 0 in that judge's score.
    pub fn judge_failure(&self) -> Option<&str> {
        self.judge_failure.as_deref()
    }

    pub(in crate::eval) fn failure_of_run_or_judge(&self) -> Option<&str> {
        self.failure().or(self.judge_failure())
    }

    /// Its model calls, without those of judges.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// How long it took, without its judges.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}
