//! What a search for examples has found.

use std::fmt;
use std::path::Path;

use super::TunedExamples;
use crate::eval::report::ROUNDING;
use crate::eval::text::{counted, printable, write_table};
use crate::eval::{Report, Trial};
use crate::{Result, Usage};

/// The best examples that [`tune`](crate::Flock::tune) has found. It prints the scores of every set that was tried.
#[derive(Clone, Debug)]
pub struct Tuned {
    examples: TunedExamples,
    before: Report,
    after: Report,
    /// The agent's own examples come first.
    tried: Vec<TriedSet>,
    /// A position in `tried`.
    chosen: usize,
    left_out: usize,
}

#[derive(Clone, Debug)]
struct TriedSet {
    size: usize,
    /// In the order of the scores.
    means: Vec<f64>,
    /// Of runs and of judges.
    failures: usize,
    usage: Usage,
}

impl TriedSet {
    fn new(examples: &TunedExamples, report: &Report) -> Self {
        let means = report.score_names().iter().filter_map(|name| report.mean(name)).collect();
        let usage = [report.usage(), report.judge_usage()].into_iter().sum();
        let failures = report.trials().filter_map(Trial::failure_of_run_or_judge).count();
        Self { size: examples.len(), means, failures, usage }
    }

    /// The first score that differs decides. If none does, fewer failures do.
    fn beats(&self, other: &Self) -> bool {
        let mut means = self.means.iter().zip(&other.means);
        match means.find(|(own, other)| (*own - *other).abs() > ROUNDING * own.max(**other)) {
            Some((own, other)) => own > other,
            None => self.failures < other.failures,
        }
    }
}

impl Tuned {
    pub(super) fn new(examples: TunedExamples, before: Report, left_out: usize) -> Self {
        let tried = vec![TriedSet::new(&examples, &before)];
        Self { examples, after: before.clone(), before, tried, chosen: 0, left_out }
    }

    /// Keeps these examples if they beat the best so far.
    pub(super) fn consider(&mut self, examples: TunedExamples, report: Report) {
        let set = TriedSet::new(&examples, &report);
        if set.beats(&self.tried[self.chosen]) {
            self.chosen = self.tried.len();
            self.examples = examples;
            self.after = report;
        }
        self.tried.push(set);
    }

    /// The chosen examples. They are the agent's own, which may be none, unless another set did better.
    pub fn examples(&self) -> &TunedExamples {
        &self.examples
    }

    /// Writes the chosen examples to a JSON file that [`TunedExamples::open`] reads. An earlier file is replaced in one
    /// step.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.examples.save(path.as_ref())
    }

    /// The agent as it was, on the validation cases.
    pub fn before(&self) -> &Report {
        &self.before
    }

    /// The agent with the chosen examples, on the validation cases. Since they were chosen for this very result, it
    /// flatters them: measure a gain on other cases.
    pub fn after(&self) -> &Report {
        &self.after
    }

    /// The model calls of the whole search, with those of judges.
    pub fn usage(&self) -> Usage {
        self.tried.iter().map(|set| set.usage).sum()
    }
}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: tuned on {}", self.before.subject, counted(self.before.cases().len(), "validation case"))?;
        let mut header = vec![String::new(), "examples".to_owned()];
        header.extend(self.before.score_names().iter().map(|name| printable(name)));
        header.push("failed".to_owned());
        let mut rows = vec![header];
        for (position, set) in self.tried.iter().enumerate() {
            let name = if position == 0 { "as it was".to_owned() } else { format!("set {position}") };
            let mut row = vec![name, set.size.to_string()];
            row.extend(set.means.iter().map(|mean| format!("{mean:.3}")));
            row.push(set.failures.to_string());
            row.extend((position == self.chosen).then(|| "chosen".to_owned()));
            rows.push(row);
        }
        write_table(f, &rows)?;
        if self.left_out > 0 {
            let cases = counted(self.left_out, "training case");
            write!(f, "\n{cases} left out, for repeating the input of another case.")?;
        }
        match self.chosen {
            0 => write!(f, "\nNo set did better, so the agent keeps its own examples."),
            _ => write!(f, "\nThe best of several flatters itself: measure the gain on other cases."),
        }
    }
}
