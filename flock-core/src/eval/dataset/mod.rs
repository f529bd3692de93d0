//! Cases: inputs, each with the answer that is expected for it.

use std::slice;

/// Inputs, each with the answer that is expected for it.
///
/// `In` is a flock type, or a tuple of them for an agent that consumes several.
#[derive(Clone, Debug)]
pub struct Dataset<In, Expected> {
    cases: Vec<Case<In, Expected>>,
}

/// One input of a [`Dataset`], and its expected answer.
#[derive(Clone, Debug)]
pub struct Case<In, Expected> {
    name: String,
    input: In,
    expected: Expected,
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
}

impl<In, Expected> FromIterator<(In, Expected)> for Dataset<In, Expected> {
    fn from_iter<I: IntoIterator<Item = (In, Expected)>>(pairs: I) -> Self {
        let numbered = (1..).zip(pairs);
        let cases =
            numbered.map(|(number, (input, expected))| Case { name: format!("Case {number}"), input, expected });
        Self { cases: cases.collect() }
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
}
