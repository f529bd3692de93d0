//! How often each label was given for each that was expected.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use crate::eval::labels::Labels;
use crate::eval::text::{printable, write_table};

/// With more labels than this, the table would not fit a terminal, and the commonest mistakes are printed as a list.
const MAX_COLUMNS: usize = 12;

/// How often each label was given for each that was expected. Each repeat of a case counts.
///
/// A label is spelt as in JSON, such as `billing`, `yes` or `true`. A missing value has `(none)`.
#[derive(Clone, Debug)]
pub struct ConfusionMatrix {
    name: String,
    labels: Vec<String>,
    is_decision: bool,
    /// By the expected label.
    counts: BTreeMap<(String, Got), usize>,
}

/// A column of the matrix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::eval) enum Got {
    Label(String),
    Unsure,
    Failed,
}

impl ConfusionMatrix {
    pub(in crate::eval) fn new(name: String, labels: &Labels) -> Self {
        Self { name, labels: labels.names.clone(), is_decision: labels.is_decision, counts: BTreeMap::new() }
    }

    pub(in crate::eval) fn add(&mut self, expected: &str, got: Got) {
        let given = if let Got::Label(label) = &got { Some(label.as_str()) } else { None };
        for label in given.into_iter().chain([expected]) {
            if !self.labels.iter().any(|known| known == label) {
                self.labels.push(label.to_owned());
            }
        }
        *self.counts.entry((expected.to_owned(), got)).or_default() += 1;
    }

    /// That of a type such as `Route`, or of a field such as `Triage.team`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every label, in declared order.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// How often `got` was given where `expected` was right.
    pub fn count(&self, expected: &str, got: &str) -> usize {
        self.cell(expected, &Got::Label(got.to_owned()))
    }

    /// How often a decision was unsure where `expected` was right.
    pub fn unsure(&self, expected: &str) -> usize {
        self.cell(expected, &Got::Unsure)
    }

    /// How often a case failed where `expected` was right.
    pub fn failed(&self, expected: &str) -> usize {
        self.cell(expected, &Got::Failed)
    }

    fn cell(&self, expected: &str, got: &Got) -> usize {
        self.counts.get(&(expected.to_owned(), got.clone())).copied().unwrap_or_default()
    }

    fn write_commonest_mistakes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut mistakes: Vec<_> = self.counts.iter().filter(|((expected, got), _)| !got.is(expected)).collect();
        mistakes.sort_by_key(|(_, count)| Reverse(**count));
        let heading = if mistakes.is_empty() { "no mistakes" } else { "the commonest mistakes" };
        write!(f, "{}: {heading}", printable(&self.name))?;
        for ((expected, got), count) in mistakes.into_iter().take(MAX_COLUMNS) {
            write!(f, "\n  {count} expected {} and got {}", printable(expected), got.heading())?;
        }
        Ok(())
    }
}

impl Got {
    fn is(&self, label: &str) -> bool {
        matches!(self, Self::Label(own) if own == label)
    }

    /// In brackets, since an enum may have a `failed` of its own.
    fn heading(&self) -> String {
        match self {
            Self::Label(label) => printable(label),
            Self::Unsure => "(unsure)".to_owned(),
            Self::Failed => "(failed)".to_owned(),
        }
    }
}

impl fmt::Display for ConfusionMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_expected = |label: &str| self.counts.keys().any(|(expected, _)| expected == label);
        let is_given = |label: &str| self.counts.keys().any(|(_, got)| got.is(label));
        let used = self.labels.iter().filter(|label| is_expected(label) || is_given(label));
        let mut columns: Vec<_> = used.cloned().map(Got::Label).collect();
        if columns.len() > MAX_COLUMNS {
            return self.write_commonest_mistakes(f);
        }
        columns.extend(self.is_decision.then_some(Got::Unsure));
        columns.push(Got::Failed);

        let mut rows =
            vec![["expected \\ got".to_owned()].into_iter().chain(columns.iter().map(Got::heading)).collect()];
        for label in self.labels.iter().filter(|label| is_expected(label)) {
            let counts = columns.iter().map(|got| self.cell(label, got).to_string());
            rows.push([printable(label)].into_iter().chain(counts).collect());
        }
        f.write_str(&printable(&self.name))?;
        write_table(f, &rows)
    }
}
