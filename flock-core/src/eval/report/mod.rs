//! What an evaluation has found: in all, for each of its `cases`, as `confusion` matrices, and as text to `display`.

mod cases;
mod confusion;
mod display;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use self::cases::{CaseResult, Trial};
pub use self::confusion::ConfusionMatrix;
pub(super) use self::confusion::Got;
use super::statistics::{self, Interval};
use super::{Baseline, Comparison};
use crate::{Result, Usage};

/// What an evaluation has found. It prints its scores, confusion matrices, worst cases, tokens, cost and time.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) subject: String,
    /// Those of the dataset.
    pub(super) notes: Vec<String>,
    pub(super) score_names: Arc<[String]>,
    /// Never empty.
    pub(super) cases: Vec<CaseResult>,
    pub(super) matrices: Vec<ConfusionMatrix>,
    /// Why the cases have no labels, if they fit no output.
    pub(super) unmatched: Option<String>,
    /// The questions of the agents that have `escalate`.
    pub(super) escalated: Vec<&'static str>,
    pub(super) duration: Duration,
}

impl Report {
    /// The names of the scores, in the order in which they were given.
    pub fn score_names(&self) -> &[String] {
        &self.score_names
    }

    /// The mean of a score over all cases, where a failed one has 0. `None` if no score has this name.
    pub fn mean(&self, score: &str) -> Option<f64> {
        Some(statistics::mean(&self.case_scores(self.position_of(score)?)))
    }

    /// Where the mean would lie on many more such cases: Wilson's interval for a score that is always 0 or 1, and else
    /// Student's, which needs two cases. The repeats of a case count as one case.
    pub fn interval(&self, score: &str) -> Option<Interval> {
        let position = self.position_of(score)?;
        let scores = self.case_scores(position);
        if self.is_share(position) {
            Some(statistics::wilson(statistics::mean(&scores), scores.len()))
        } else {
            let is_fraction = self.trials().all(|trial| trial.scores[position] <= 1.0);
            Some(statistics::student(&scores)?.within(0.0, if is_fraction { 1.0 } else { f64::INFINITY }))
        }
    }

    /// The cases, in the order of the dataset.
    pub fn cases(&self) -> &[CaseResult] {
        &self.cases
    }

    /// The cases that fall short in some score, the worst first. A full score is 1, or the highest of any case if that
    /// is more.
    pub fn worst_cases(&self) -> Vec<&CaseResult> {
        let full_score = |position| self.trials().map(|trial| trial.scores[position]).fold(1.0, f64::max);
        let full_scores: Vec<_> = (0..self.score_names.len()).map(full_score).collect();
        let shortfall = |case: &CaseResult| -> f64 {
            full_scores.iter().enumerate().map(|(position, full)| 1.0 - case.mean(position) / full).sum()
        };
        let mut worst: Vec<_> = self.cases.iter().map(|case| (shortfall(case), case)).collect();
        worst.retain(|(shortfall, _)| *shortfall > ROUNDING);
        worst.sort_by(|(left, _), (right, _)| right.total_cmp(left));
        worst.into_iter().map(|(_, case)| case).collect()
    }

    /// How many cases have failed. Each repeat counts.
    pub fn failures(&self) -> usize {
        self.trials().filter(|trial| trial.failure.is_some()).count()
    }

    /// One for each decision, enum and `bool` that the cases expect, as the output or as a field of it.
    pub fn confusion_matrices(&self) -> &[ConfusionMatrix] {
        &self.matrices
    }

    /// The matrix of a type such as `Route`, or of a field such as `Triage.team`.
    pub fn confusion_matrix(&self, name: &str) -> Option<&ConfusionMatrix> {
        self.matrices.iter().find(|matrix| matrix.name() == name)
    }

    /// The model calls of all cases, failed ones included, without those of judges.
    pub fn usage(&self) -> Usage {
        self.trials().map(|trial| trial.usage).sum()
    }

    /// The model calls of the judges.
    pub fn judge_usage(&self) -> Usage {
        self.trials().map(|trial| trial.judge_usage).sum()
    }

    /// How long the whole evaluation took.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Writes each case's name and scores to a file that [`Baseline::open`] reads. It has no input and no output. An
    /// earlier file is replaced in one step.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Baseline::from(self).save(path.as_ref())
    }

    /// Compares this report, case by case, with an earlier `&Report` or a saved [`Baseline`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the two have different cases, or if this report
    /// lacks a score of the baseline. The order of the cases does not matter.
    pub fn compare(&self, baseline: impl Into<Baseline>) -> Result<Comparison> {
        Comparison::new(&baseline.into(), self)
    }

    pub(super) fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.cases.iter().flat_map(|case| &case.trials)
    }

    pub(super) fn position_of(&self, score: &str) -> Option<usize> {
        self.score_names.iter().position(|name| name == score)
    }

    fn case_scores(&self, position: usize) -> Vec<f64> {
        self.cases.iter().map(|case| case.mean(position)).collect()
    }

    /// Whether a score is only ever right or wrong.
    pub(super) fn is_share(&self, position: usize) -> bool {
        self.trials().all(|trial| [0.0, 1.0].contains(&trial.scores[position]))
    }
}

/// Means that differ by less than this part of their size differ only by the rounding of their sums.
pub(super) const ROUNDING: f64 = 1e-9;
