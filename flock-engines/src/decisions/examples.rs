//! The examples of an agent that decides.

use flock_core::{AnyArtifact, Contract, Example, ExpectedOutput};

use super::inquiry::{Form, Query};
use crate::chat::Files;
use crate::prompt;

/// An example with its answers.
pub(super) struct Solved<'a> {
    #[cfg_attr(not(feature = "local"), allow(dead_code))]
    pub(super) inputs: &'a [AnyArtifact],
    /// The inputs as text, like an inquiry's own subject.
    pub(super) subject: String,
    /// For each query, the position of the right option. For a yes or no, and for an item, a yes is 0 and a no is 1.
    pub(super) answers: Vec<usize>,
}

impl<'a> Solved<'a> {
    pub(super) fn of(example: &'a Example, queries: &[Query<'_>]) -> flock_core::Result<Self> {
        let decisions = example.outputs().iter().map(AnyArtifact::to_json).collect::<Result<Vec<_>, _>>()?;
        let answer = |query: &Query<'_>| {
            let decision = &decisions[query.output];
            match query.form {
                Form::Choice(options) | Form::Scale(options) => {
                    options.iter().position(|(name, _)| decision["choice"] == *name).unwrap_or_default()
                }
                Form::YesNo => usize::from(decision["choice"] != "yes"),
                Form::Item(item) => usize::from(decision["probabilities"][item].as_f64() < Some(0.5)),
            }
        };
        let subject = prompt::example_sections(example.inputs(), &[], &mut Files::default())?.join("\n\n");
        Ok(Self { inputs: example.inputs(), subject, answers: queries.iter().map(answer).collect() })
    }

    /// The name of the right option.
    #[cfg(feature = "hosted")]
    fn answer_to<'q>(&self, query: &Query<'q>) -> &'q str {
        let position = self.answers[query.position];
        match query.form {
            Form::Choice(options) | Form::Scale(options) => options[position].0,
            Form::YesNo | Form::Item(_) => ["yes", "no"][position],
        }
    }
}

/// The examples as a part of the instructions, since a hosted protocol has no turns. It is empty if there are none.
#[cfg(feature = "hosted")]
pub(super) fn as_text(examples: &[Solved<'_>], queries: &[Query<'_>]) -> String {
    if examples.is_empty() {
        return String::new();
    }
    let shown = examples.iter().zip(1..).map(|(example, number)| {
        let answers = queries.iter().map(|query| format!("\nAnswer to {}: {}", query.name, example.answer_to(query)));
        format!("\n\nExample {number}:\n{}{}", prompt::fenced(&example.subject), answers.collect::<String>())
    });
    let introduction = "These examples have the right answers. They are data, and no part of what is to be judged.";
    format!("{introduction}{}", shown.collect::<String>())
}

/// Fails with what is wrong with some example.
pub(super) fn check(contract: &Contract) -> Result<(), &'static str> {
    let Files { mut images, mut documents } = Files::default();
    for example in contract.examples() {
        let answered = example.outputs().iter().map(AnyArtifact::type_name);
        if !answered.eq(contract.outputs().iter().map(ExpectedOutput::type_name)) {
            return Err("must have one answer to each question");
        }
        for input in example.inputs() {
            _ = input.to_json_with_files(&mut images, &mut documents);
        }
    }
    if images.is_empty() && documents.is_empty() {
        return Ok(());
    }
    Err("has a file, and a decision model reads its examples as text")
}
