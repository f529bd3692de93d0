//! A report beside a baseline on the same cases, and the rule for a regression.

use std::fmt;

use super::report::ROUNDING;
use super::statistics::{self, Interval};
use super::text::{counted, printable, write_table};
use super::{Baseline, Report};
use crate::{Error, Result};

const MAX_PRINTED_CHANGES: usize = 10;

/// A report beside a baseline on the same cases. It prints each score's change, the cases that changed, and a verdict.
#[derive(Clone, Debug)]
pub struct Comparison {
    case_count: usize,
    scores: Vec<ScoreChange>,
    /// The scores of the report that the baseline does not have.
    new_scores: Vec<String>,
    changed_cases: Vec<ChangedCase>,
    tolerance: f64,
}

#[derive(Clone, Debug)]
struct ScoreChange {
    name: String,
    before: f64,
    after: f64,
    interval: Option<Interval>,
}

/// One score of one case that is not as in the baseline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChangedCase {
    /// The name of the case.
    pub name: String,
    /// The name of the score.
    pub score: String,
    /// What the baseline has.
    pub before: f64,
    /// What the report has.
    pub after: f64,
}

impl Comparison {
    pub(super) fn new(baseline: &Baseline, report: &Report) -> Result<Self> {
        let saved_cases = baseline.align(&report.score_names, &report.cases)?;
        let mut scores = Vec::new();
        let mut new_scores = Vec::new();
        let mut changed_cases = Vec::new();
        for (position, name) in report.score_names.iter().enumerate() {
            let Some(saved_score) = baseline.0.scores.iter().find(|saved| saved.name == *name) else {
                new_scores.push(name.clone());
                continue;
            };
            let before: Vec<_> = saved_cases.iter().map(|saved| saved.scores[name]).collect();
            let after: Vec<_> = report.cases.iter().map(|case| case.mean(position)).collect();
            let mut differences = Vec::new();
            for (case, (&before, &after)) in report.cases.iter().zip(before.iter().zip(&after)) {
                let difference = difference(before, after);
                differences.push(difference);
                if difference != 0.0 {
                    changed_cases.push(ChangedCase { name: case.name.clone(), score: name.clone(), before, after });
                }
            }
            let is_share = saved_score.is_share && report.is_share(position);
            scores.push(ScoreChange {
                name: name.clone(),
                before: statistics::mean(&before),
                after: statistics::mean(&after),
                interval: if is_share {
                    Some(statistics::paired_shares(&differences))
                } else {
                    statistics::student(&differences)
                },
            });
        }
        changed_cases.sort_by(|left, right| (left.after - left.before).total_cmp(&(right.after - right.before)));
        Ok(Self { case_count: report.cases.len(), scores, new_scores, changed_cases, tolerance: 0.0 })
    }

    /// Sets by how much a mean may drop before that is a regression, 0 by default. With 0.05, a score may go from 0.90
    /// to 0.85.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tolerance is negative or not finite.
    pub fn tolerance(self, tolerance: f64) -> Result<Self> {
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            return Err(Error::InvalidArgument(format!("the tolerance is {tolerance}: give a number from 0 up")));
        }
        Ok(Self { tolerance, ..self })
    }

    /// Whether the mean of any score has dropped by more than the [`tolerance`](Self::tolerance). That is so even if
    /// the drop may be chance, since on a few cases nearly any drop may.
    pub fn is_regression(&self) -> bool {
        self.regressions().next().is_some()
    }

    /// The mean of a score in the report, less that in the baseline. `None` unless both have the score.
    pub fn difference(&self, score: &str) -> Option<f64> {
        self.find(score).map(|score| difference(score.before, score.after))
    }

    /// Where the difference would lie on many more such cases. If it includes 0, the change may be chance.
    ///
    /// It is Bonett and Price's interval for a score that is always 0 or 1, and else Student's, which needs two cases.
    pub fn interval(&self, score: &str) -> Option<Interval> {
        self.find(score)?.interval
    }

    /// Each score of a case that has changed, the largest drop first.
    pub fn changed_cases(&self) -> &[ChangedCase] {
        &self.changed_cases
    }

    fn find(&self, score: &str) -> Option<&ScoreChange> {
        self.scores.iter().find(|known| known.name == score)
    }

    fn regressions(&self) -> impl Iterator<Item = &ScoreChange> {
        self.scores.iter().filter(|score| difference(score.before, score.after + self.tolerance) < 0.0)
    }

    fn write_verdict(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dropped: Vec<_> = self.regressions().map(|score| printable(&score.name)).collect();
        match (dropped.is_empty(), self.tolerance) {
            (true, 0.0) => f.write_str("no regression"),
            (true, tolerance) => write!(f, "no regression beyond the tolerance of {tolerance}"),
            (false, 0.0) => write!(f, "regression in {}", dropped.join(", ")),
            (false, tolerance) => {
                write!(f, "regression in {}, beyond the tolerance of {tolerance}", dropped.join(", "))
            }
        }
    }
}

fn difference(before: f64, after: f64) -> f64 {
    if (after - before).abs() <= ROUNDING * before.max(after) { 0.0 } else { after - before }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "against the baseline, on {}", counted(self.case_count, "case"))?;
        let mut rows = vec![["score", "before", "after", "change", "95% interval"].map(str::to_owned).to_vec()];
        for ScoreChange { name, before, after, interval } in &self.scores {
            let change = difference(*before, *after);
            let may_be_chance = change != 0.0 && interval.is_none_or(|it| (it.low..=it.high).contains(&0.0));
            rows.push(vec![
                printable(name),
                format!("{before:.3}"),
                format!("{after:.3}"),
                format!("{change:+.3}"),
                interval.map_or("unknown".to_owned(), |interval| interval.to_string()),
                if may_be_chance { "may be chance" } else { "" }.to_owned(),
            ]);
        }
        rows.extend(self.new_scores.iter().map(|name| vec![printable(name), "none".to_owned()]));
        write_table(f, &rows)?;

        if !self.changed_cases.is_empty() {
            write!(f, "\n\nthe cases that changed")?;
        }
        for ChangedCase { name, score, before, after } in self.changed_cases.iter().take(MAX_PRINTED_CHANGES) {
            write!(f, "\n  {}: {} from {before:.2} to {after:.2}", printable(name), printable(score))?;
        }
        if let more @ 1.. = self.changed_cases.len().saturating_sub(MAX_PRINTED_CHANGES) {
            write!(f, "\n  and {more} more")?;
        }
        f.write_str("\n\n")?;
        self.write_verdict(f)
    }
}
