//! Valid values for a caller to start from.

use serde_json::{Value as Json, json};

use super::Access;
use crate::data::decision::choices_of;
use crate::data::types::TypeInfo;
use crate::testing::sample;
use crate::{Approval, FlockType};

impl Access {
    /// Plain JSON that is valid for the type, if any can be found. It calls the type's `validate` fns.
    pub fn sample(info: &TypeInfo) -> Option<Json> {
        sample(info)
    }

    /// The types that a question of the inbox may ask for, in any workflow, each once.
    pub fn answer_types(&self) -> Vec<&'static TypeInfo> {
        let mut types = vec![Approval::INFO];
        for agent in self.agents() {
            types.extend(agent.questions().map(|ask| ask.answer));
            types.extend(agent.outputs.iter().map(|output| output.info).filter(|info| info.question.is_some()));
        }
        types.sort_by_key(|info| info.name);
        types.dedup_by_key(|info| info.name);
        types
    }

    /// Like [`sample`](Self::sample), as a person's answer. One for a tool call denies it.
    pub fn sample_answer(info: &TypeInfo) -> Option<Json> {
        match info.question {
            Some(question) => Some(json!({ "choice": choices_of(question).last()? })),
            None if info.is(Approval::INFO) => serde_json::to_value(Approval::denied("Not this time")).ok(),
            None => sample(info),
        }
    }
}
