//! Cases: inputs, each with the answer that is expected for it.
//!
//! To `open` a file, `formats` finds its records, with `table` and `yaml` for those two. The `reader` makes a case of
//! each: `places` says where a column belongs, and `side` and `spelling` bring the input and the expected value to the
//! JSON of their types. `save` writes a file, and `runs` takes cases from a store. `untyped` reads for the command
//! line.

mod formats;
mod open;
mod places;
mod reader;
mod runs;
mod save;
mod side;
mod spelling;
#[cfg(feature = "datasets")]
mod table;
pub(crate) mod untyped;
#[cfg(feature = "datasets")]
mod yaml;

use std::slice;

use serde_json::Value;
use uuid::Uuid;

pub use self::open::CaseValue;
use crate::{Error, Result};

/// Inputs, each with the answer that is expected for it.
///
/// `In` is a flock type, or a tuple of them for an agent that consumes several.
#[derive(Clone, Debug)]
pub struct Dataset<In, Expected> {
    cases: Vec<Case<In, Expected>>,
    description: Description,
}

/// What a dataset has besides its cases.
#[derive(Clone, Debug, Default)]
struct Description {
    name: Option<String>,
    /// Those of pydantic-evals, which are kept to be saved again.
    evaluators: Vec<Value>,
    report_evaluators: Vec<Value>,
    notes: Vec<String>,
    left_out: usize,
}

/// One input of a [`Dataset`], and its expected answer.
#[derive(Clone, Debug)]
pub struct Case<In, Expected> {
    name: String,
    input: In,
    expected: Expected,
    metadata: Value,
    evaluators: Vec<Value>,
}

/// As pydantic-evals names a case that has no name.
fn default_name(position: usize) -> String {
    format!("Case {}", position + 1)
}

impl<In, Expected> Dataset<In, Expected> {
    /// How many cases it has.
    pub fn len(&self) -> usize {
        self.cases.len()
    }

    /// Whether it has no case.
    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// The cases, in order.
    pub fn cases(&self) -> &[Case<In, Expected>] {
        &self.cases
    }

    /// The cases, in order.
    pub fn iter(&self) -> slice::Iter<'_, Case<In, Expected>> {
        self.cases.iter()
    }

    /// The name that its file gave it.
    pub fn name(&self) -> Option<&str> {
        self.description.name.as_deref()
    }

    /// Sentences about what its file or store had and an evaluation does not use, such as a column that names no field,
    /// or an evaluator of pydantic-evals. A report prints them.
    pub fn notes(&self) -> &[String] {
        &self.description.notes
    }

    /// How many runs [`from_runs`](Self::from_runs) has left out. The [`notes`](Self::notes) say why.
    pub fn left_out(&self) -> usize {
        self.description.left_out
    }

    /// Keeps only the cases for which `keep` is true.
    #[must_use]
    pub fn filter(mut self, keep: impl FnMut(&Case<In, Expected>) -> bool) -> Self {
        self.cases.retain(keep);
        self
    }

    /// The same cases, with other expected values.
    pub fn map_expected<New>(self, mut convert: impl FnMut(Expected) -> New) -> Dataset<In, New> {
        let cases = self.cases.into_iter().map(|Case { name, input, expected, metadata, evaluators }| Case {
            name,
            input,
            expected: convert(expected),
            metadata,
            evaluators,
        });
        Dataset { cases: cases.collect(), description: self.description }
    }

    /// Splits the cases at random, such as into those to learn from and those to measure on. The first part has `share`
    /// of them, rounded. Both keep their order, and the same seed and names give the same parts on any machine.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `share` is not between 0 and 1.
    pub fn split(self, share: f64, seed: u64) -> Result<(Self, Self)> {
        if !(0.0..=1.0).contains(&share) {
            return Err(Error::InvalidArgument(format!("the share of a split is between 0 and 1, and not {share}")));
        }
        let size = (share * self.len() as f64).round() as usize;
        let namespace = Uuid::from_u128(seed.into());
        let mut first = Vec::from_iter(self.cases.into_iter().enumerate());
        first.sort_by_cached_key(|(_, case)| Uuid::new_v5(&namespace, case.name.as_bytes()));
        let second = first.split_off(size);
        let part = |mut cases: Vec<(usize, _)>| {
            cases.sort_by_key(|(position, _)| *position);
            Self { cases: cases.into_iter().map(|(_, case)| case).collect(), description: self.description.clone() }
        };
        Ok((part(first), part(second)))
    }
}

impl<In, Expected> FromIterator<(In, Expected)> for Dataset<In, Expected> {
    fn from_iter<I: IntoIterator<Item = (In, Expected)>>(pairs: I) -> Self {
        let numbered = pairs.into_iter().enumerate();
        let cases = numbered.map(|(position, (input, expected))| Case::new(default_name(position), input, expected));
        Self { cases: cases.collect(), description: Description::default() }
    }
}

impl<'a, In, Expected> IntoIterator for &'a Dataset<In, Expected> {
    type Item = &'a Case<In, Expected>;
    type IntoIter = slice::Iter<'a, Case<In, Expected>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<In, Expected> Case<In, Expected> {
    fn new(name: String, input: In, expected: Expected) -> Self {
        Self { name, input, expected, metadata: Value::Null, evaluators: Vec::new() }
    }

    /// What reports call it. Unless its file names it, this is `Case 1` for the first, and so on.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the agent or the workflow is given.
    pub fn input(&self) -> &In {
        &self.input
    }

    /// The right answer.
    pub fn expected(&self) -> &Expected {
        &self.expected
    }

    /// What its file has as `metadata`, with the keys or columns that belong nowhere else. `null` if there is none.
    pub fn metadata(&self) -> &Value {
        &self.metadata
    }
}
