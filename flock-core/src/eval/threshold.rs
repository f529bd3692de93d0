//! Fits the threshold of a decision to a wanted precision, and measures it on other cases.

use std::fmt;
use std::marker::PhantomData;

use foldhash::HashSet;

use super::Report;
use super::statistics::{self, Interval};
use super::text::counted;
use crate::{Decision, Error, Question, Result};

impl Report {
    /// The lowest threshold for `Q` at which at least `precision` of the firm answers in this report are right.
    ///
    /// It goes by the probabilities, whatever threshold the agent had.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `precision` is not above 0 and at most 1, if a case expects no answer to `Q`, or
    /// if no threshold reaches the precision. Also if the agent has `escalate`, since its threshold then decides which
    /// model answers.
    pub fn fit_threshold<Q: Question>(&self, precision: f64) -> Result<Threshold<Q>> {
        if !(precision > 0.0 && precision <= 1.0) {
            let problem = format!("the precision is {precision}: give a share above 0 and up to 1, such as 0.95");
            return Err(Error::InvalidArgument(problem));
        }
        let guesses = Guesses::of::<Q>(self)?;
        let cuts = guesses.cuts();
        let Some(lowest) = cuts.iter().rposition(|cut| cut.precision >= precision) else {
            let best = cuts.iter().map(|cut| cut.precision).fold(0.0, f64::max);
            return Err(Error::InvalidArgument(format!(
                "no threshold makes {precision} of the answers to {} right, and the best makes {best:.3}: give the \
                 agent examples or a stronger model",
                Q::INFO.name
            )));
        };
        let fitted_cases = self.cases.iter().map(|case| case.fingerprint.clone()).collect();
        let threshold = round_down(cuts[lowest].confidence, cuts.get(lowest + 1).map(|cut| cut.confidence));
        Ok(Threshold { fitted: guesses.at(threshold), fitted_cases, question: PhantomData })
    }
}

/// A threshold from [`Report::fit_threshold`].
#[derive(Clone)]
pub struct Threshold<Q> {
    fitted: ThresholdOutcome,
    /// Their fingerprints.
    fitted_cases: HashSet<String>,
    question: PhantomData<Q>,
}

impl<Q: Question> Threshold<Q> {
    /// The number to write in `decides(.., threshold = ..)`.
    pub fn value(&self) -> f64 {
        self.fitted.threshold
    }

    /// What it does on the cases that it was fitted to. Other cases tend to do worse.
    pub fn on_fitted(&self) -> ThresholdOutcome {
        self.fitted
    }

    /// What it does on the cases of another report.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the report has a case that the threshold was fitted to or that expects no answer
    /// to `Q`, or if its agent has `escalate`.
    pub fn on_held_out(&self, report: &Report) -> Result<ThresholdOutcome> {
        if let Some(case) = report.cases.iter().find(|case| self.fitted_cases.contains(&case.fingerprint)) {
            let name = case.name();
            let problem = format!("{name:?} is not held out, since the threshold was fitted to it: take other cases");
            return Err(Error::InvalidArgument(problem));
        }
        Ok(Guesses::of::<Q>(report)?.at(self.value()))
    }
}

impl<Q: Question> fmt::Debug for Threshold<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Threshold").field("question", &Q::INFO.name).field("value", &self.value()).finish()
    }
}

/// How a threshold divides the answers of a report. Each repeat of a case is an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ThresholdOutcome {
    /// The answers that reach the threshold and are right.
    pub right: usize,
    /// Those that reach it and are wrong.
    pub wrong: usize,
    /// Those below it, and refusals.
    pub unsure: usize,
    /// The runs that gave no answer. They lower the coverage, and route nothing wrongly.
    pub failed: usize,
    threshold: f64,
    repeats: usize,
}

impl ThresholdOutcome {
    /// The share of the firm answers that are right. `None` if none is firm.
    pub fn precision(&self) -> Option<f64> {
        (self.firm() > 0).then(|| self.right as f64 / self.firm() as f64)
    }

    /// Wilson's interval for the precision. The repeats of a case count as one case.
    pub fn interval(&self) -> Option<Interval> {
        Some(statistics::wilson(self.precision()?, self.firm().div_ceil(self.repeats)))
    }

    /// The share of all runs that gave a firm answer.
    pub fn coverage(&self) -> f64 {
        self.firm() as f64 / self.total() as f64
    }

    fn firm(&self) -> usize {
        self.right + self.wrong
    }

    fn total(&self) -> usize {
        self.firm() + self.unsure + self.failed
    }
}

impl fmt::Display for ThresholdOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { right, wrong, unsure, failed, threshold, .. } = self;
        let runs = counted(self.total(), "run");
        write!(f, "threshold {threshold} on {runs}: {right} right, {wrong} wrong, {unsure} unsure, {failed} failed")?;
        match self.precision().zip(self.interval()) {
            Some((precision, interval)) => write!(f, "; precision {precision:.3} ({interval})"),
            None => Ok(()),
        }
    }
}

/// What the runs of a report would answer with no threshold.
struct Guesses {
    made: Vec<Guess>,
    refused: usize,
    failed: usize,
    repeats: usize,
}

struct Guess {
    /// The highest threshold at which it is firm.
    confidence: f64,
    is_right: bool,
}

/// The precision of the guesses that have at least this confidence.
struct Cut {
    confidence: f64,
    precision: f64,
}

impl Guesses {
    fn of<Q: Question>(report: &Report) -> Result<Self> {
        let question = Q::INFO.name;
        if report.escalated.contains(&question) {
            return Err(Error::InvalidArgument(format!(
                "some answers to {question} may be a stronger model's, and another threshold would change which: \
                 evaluate an agent without `escalate`"
            )));
        }
        let mut guesses = Self { made: Vec::new(), refused: 0, failed: 0, repeats: report.cases[0].trials().len() };
        for case in &report.cases {
            let Some(expected) = case.expected_label(question) else {
                let problem = format!("{:?} expects no answer to {question}", case.name());
                return Err(Error::InvalidArgument(report.unmatched.clone().unwrap_or(problem)));
            };
            for trial in case.trials() {
                // A workflow may have failed just because its answer was wrong, so that answer counts too.
                match trial.output::<Decision<Q>>().as_ref().map(Decision::surest_choice) {
                    Some(Some((choice, confidence))) => {
                        guesses.made.push(Guess { confidence, is_right: choice == expected });
                    }
                    Some(None) => guesses.refused += 1,
                    None => guesses.failed += 1,
                }
            }
        }
        Ok(guesses)
    }

    /// One for each confidence, from the highest down.
    fn cuts(&self) -> Vec<Cut> {
        let mut surest_first = Vec::from_iter(&self.made);
        surest_first.sort_by(|left, right| right.confidence.total_cmp(&left.confidence));
        let (mut right, mut firm) = (0, 0);
        let mut cuts = Vec::new();
        for equals in surest_first.chunk_by(|left, right| left.confidence == right.confidence) {
            right += equals.iter().filter(|guess| guess.is_right).count();
            firm += equals.len();
            cuts.push(Cut { confidence: equals[0].confidence, precision: right as f64 / firm as f64 });
        }
        cuts
    }

    fn at(&self, threshold: f64) -> ThresholdOutcome {
        let firm = || self.made.iter().filter(|guess| guess.confidence >= threshold);
        let right = firm().filter(|guess| guess.is_right).count();
        let wrong = firm().count() - right;
        let unsure = self.made.len() - right - wrong + self.refused;
        ThresholdOutcome { right, wrong, unsure, failed: self.failed, threshold, repeats: self.repeats }
    }
}

/// A number that is short enough to write in `decides(..)`: two decimals, or as many as keep it above `next_lower`.
fn round_down(confidence: f64, next_lower: Option<f64>) -> f64 {
    let mut rounded = (2..16).map(|decimals| 10_f64.powi(decimals)).map(|scale| (confidence * scale).floor() / scale);
    rounded.find(|it| *it <= confidence && Some(*it) > next_lower).unwrap_or(confidence)
}
