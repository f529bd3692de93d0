//! An agent's examples, as exchanges that precede the run's own inputs.

use flock_core::{Contract, Example};
use serde_json::Value;

use super::{Layout, inputs};
use crate::answer::Answer;
use crate::chat::{FileCount, Files, Role};

/// The parts of an example that are the same for every model.
pub(super) struct Shown {
    sections: Vec<String>,
    /// How many files there are up to the end of its inputs.
    pub(super) files_end: FileCount,
    /// The values of each of the contract's outputs.
    outputs: Vec<Vec<Value>>,
}

impl Shown {
    /// Adds the files of its inputs to `files`.
    pub(super) fn of(example: &Example, contract: &Contract, files: &mut Files) -> flock_core::Result<Self> {
        let sections = inputs::of_example(example.inputs(), &contract.groups_of(example), files)?;
        let values = |type_name| example.outputs().iter().filter(move |value| value.type_name() == type_name);
        let outputs = contract.outputs().iter().map(|it| values(it.type_name()).map(|it| it.to_json()).collect());
        Ok(Self { sections, files_end: files.count(), outputs: outputs.collect::<flock_core::Result<_>>()? })
    }

    /// Where the run's own turn ends by describing the output, this only names it.
    pub(super) fn turns(&self, layout: Layout, answer: &Answer<'_>) -> [(Role, String); 2] {
        let mut user = self.sections.clone();
        if layout == Layout::OutputLast || user.is_empty() {
            user.push(format!("# Output: {}", answer.title()));
        }
        [(Role::User, user.join("\n\n")), (Role::Assistant, answer.write(&self.outputs))]
    }
}

/// Without this, a model takes the examples for things that were really said, and their answers for all the work.
pub(super) fn introduction(count: usize, has_tools: bool) -> String {
    let which = match count {
        0 => return String::new(),
        1 => " The first exchange is an example".to_owned(),
        _ => format!(" The first {count} exchanges are examples"),
    };
    let without = if has_tools { ", shown without any tool calls" } else { "" };
    format!("{which}{without}. Answer the input that follows on its own facts.")
}
