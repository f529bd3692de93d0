//! A report as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::{CaseResult, Report, Trial};
use crate::eval::text::{counted, describe_values, duration, printable, write_table};

const MAX_WORST_CASES: usize = 5;
const MAX_CAUSES: usize = 3;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", printable(&self.subject), counted(self.cases.len(), "case"))?;
        if let repeats @ 2.. = self.cases[0].trials.len() {
            write!(f, ", {repeats} times each")?;
        }
        writeln!(f)?;
        self.write_scores(f)?;
        for note in &self.notes {
            write!(f, "\n\n{}", note.replace(char::is_control, " "))?;
        }
        self.write_failures(f, "failed, which counts as wrong", Trial::failure)?;
        self.write_failures(f, "got no verdict, which counts as wrong", Trial::judge_failure)?;
        for matrix in &self.matrices {
            write!(f, "\n\n{matrix}")?;
        }
        self.write_worst_cases(f)?;
        self.write_costs(f)
    }
}

impl Report {
    fn write_scores(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![["score", "mean", "95% interval"].map(str::to_owned).to_vec()];
        for name in self.score_names() {
            let interval = self.interval(name).map_or("unknown".to_owned(), |interval| interval.to_string());
            rows.push(vec![printable(name), format!("{:.3}", self.mean(name).unwrap_or_default()), interval]);
        }
        write_table(f, &rows)
    }

    /// How many trials have a `cause`, and the commonest causes.
    fn write_failures(&self, f: &mut fmt::Formatter<'_>, what: &str, cause: fn(&Trial) -> Option<&str>) -> fmt::Result {
        let mut counts = BTreeMap::<_, usize>::new();
        for cause in self.trials().filter_map(cause) {
            *counts.entry(cause).or_default() += 1;
        }
        if counts.is_empty() {
            return Ok(());
        }
        write!(f, "\n\n{} of {} {what}", counts.values().sum::<usize>(), self.trials().count())?;
        let mut causes = Vec::from_iter(counts);
        causes.sort_by_key(|(_, count)| Reverse(*count));
        for (cause, count) in causes.iter().take(MAX_CAUSES) {
            write!(f, "\n  {count}: {}", printable(cause))?;
        }
        match causes.len().saturating_sub(MAX_CAUSES) {
            0 => Ok(()),
            others => write!(f, "\n  and {}", counted(others, "other cause")),
        }
    }

    fn write_worst_cases(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let worst = self.worst_cases();
        if worst.len() > MAX_WORST_CASES {
            write!(f, "\n\nthe worst {MAX_WORST_CASES} of {} cases that fall short", worst.len())?;
        } else if !worst.is_empty() {
            write!(f, "\n\nthe worst cases")?;
        }
        worst.into_iter().take(MAX_WORST_CASES).try_for_each(|case| write_case(f, case))
    }

    fn write_costs(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n\n{}", self.usage())?;
        if self.judge_usage().calls() > 0 {
            write!(f, "\njudges: {}", self.judge_usage())?;
        }
        let mut durations: Vec<_> = self.trials().map(Trial::duration).collect();
        durations.sort_unstable();
        let (median, longest) = (durations[durations.len() / 2], durations[durations.len() - 1]);
        write!(f, "\n{} in all; ", duration(self.duration))?;
        write!(f, "the median case took {}, and the slowest {}", duration(median), duration(longest))
    }
}

/// Of its repeats, it shows the worst.
fn write_case(f: &mut fmt::Formatter<'_>, case: &CaseResult) -> fmt::Result {
    let scores = case.score_names.iter().enumerate();
    let scores: Vec<_> =
        scores.map(|(position, name)| format!("{} {:.2}", printable(name), case.mean(position))).collect();
    write!(f, "\n  {}: {}", printable(&case.name), scores.join(", "))?;
    write!(f, "\n    input     {}", case.input)?;
    if !case.expected.is_null() {
        write!(f, "\n    expected  {}", printable(&case.expected.to_string()))?;
    }
    let total = |trial: &Trial| trial.scores.iter().sum::<f64>();
    match case.trials.iter().min_by(|left, right| total(left).total_cmp(&total(right))) {
        Some(Trial { failure: Some(failure), .. }) => write!(f, "\n    failed    {}", printable(failure)),
        Some(trial) => write!(f, "\n    got       {}", describe_values(&trial.outputs)),
        None => Ok(()),
    }
}
