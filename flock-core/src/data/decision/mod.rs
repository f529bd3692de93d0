//! Questions that a model answers with probabilities, and the artifacts that hold the answers.
//!
//! `question` has what `#[decision]` implements. A [`Decision`] is a typed wrapper of an [`Answer`], and `answer` has
//! the rules that turn probabilities into a choice. An answer is *firm* if its probability reaches the agent's
//! threshold, and *unsure* otherwise. `label` makes the answers of examples.

mod answer;
mod label;
pub(crate) mod question;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::answer::{Answer, choices_of};
use self::question::ConditionKind;
pub use self::question::{Condition, Question, QuestionInfo, QuestionKind};
use crate::data::types::TypeInfo;
use crate::{AnyArtifact, FlockType};

/// The answer to the question `Q` about one artifact, which is its first parent. It is stored under the name of `Q`.
///
/// It prints as `tech (0.93)`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Decision<Q> {
    answer: Answer,
    #[serde(skip)]
    question: PhantomData<Q>,
}

impl<Q: Question> Decision<Q> {
    /// An answer for an engine or a fn to give. The flock applies the agent's threshold to it.
    ///
    /// The options that are left out share what remains of 1, so `[(Urgent::YES, 0.9)]` is complete. On a checklist,
    /// each item has its probability of a yes, and one that is left out has 0.
    pub fn new(probabilities: impl IntoIterator<Item = (impl Into<Condition<Q>>, f64)>) -> Self {
        let mut answer = Answer::default();
        for (condition, probability) in probabilities {
            // A condition that is not an option gets an unknown name, which the flock refuses as it would a model's.
            let name = match condition.into().test {
                ConditionKind::Is(position) => Q::INFO.options[position].0.to_owned(),
                other => format!("{other:?}"),
            };
            answer.probabilities.insert(name, probability);
        }
        let remainder = (1.0 - answer.probabilities.values().sum::<f64>()).max(0.0);
        let names = Q::INFO.options.iter().map(|(name, _)| *name);
        let omitted: Vec<_> = names.filter(|name| !answer.probabilities.contains_key(*name)).collect();
        let share = if Q::INFO.kind == QuestionKind::Checklist { 0.0 } else { remainder / omitted.len() as f64 };
        answer.probabilities.extend(omitted.into_iter().map(|name| (name.to_owned(), share)));
        // An error here comes up again when the flock applies the agent's threshold, and is reported then.
        _ = answer.conclude(Q::INFO, 0.0);
        Self { answer, question: PhantomData }
    }

    /// The answer of a person who is sure that `condition` holds.
    pub(crate) fn certain(condition: Condition<Q>) -> Self {
        Self { answer: Answer::naming(Q::INFO, condition.test), question: PhantomData }
    }

    /// The answer of a model that would not decide. It is `UNSURE`.
    pub fn refusal() -> Self {
        Self { answer: Answer { refused: true, ..Answer::default() }, question: PhantomData }
    }

    /// Whether `when(condition)` holds for this answer.
    pub fn is(&self, condition: impl Into<Condition<Q>>) -> bool {
        self.answer.meets(Q::INFO, condition.into().test)
    }

    /// The option of a choice, or the level of a scale, that reached the threshold.
    pub fn choice(&self) -> Option<Q> {
        self.best_guess().filter(|option| self.is(*option))
    }

    /// The likeliest option of a choice, or level of a scale, whatever the threshold. A refusal has none.
    pub fn best_guess(&self) -> Option<Q> {
        let position = self.answer.likeliest(Q::INFO).filter(|_| Q::INFO.kind != QuestionKind::Checklist)?;
        Q::VARIANTS.get(position).copied()
    }

    /// The choice by name, whatever the threshold, and the highest threshold at which it is firm.
    pub(crate) fn surest_choice(&self) -> Option<(&'static str, f64)> {
        self.answer.surest_choice(Q::INFO)
    }

    /// The probability of an option, of `YES` or `NO`, of a range of levels, or of a yes to an item of a checklist.
    /// For `UNSURE`, `PASSED` and `FAILED` it is 1 if they hold, and otherwise 0.
    pub fn probability(&self, condition: impl Into<Condition<Q>>) -> f64 {
        let test = condition.into().test;
        let options = Q::INFO.options;
        let options = match test {
            ConditionKind::Is(position) => &options[position..=position],
            ConditionKind::AtLeast(lowest) => &options[lowest..],
            ConditionKind::AtMost(highest) => &options[..=highest],
            _ => return self.answer.meets(Q::INFO, test).into(),
        };
        options.iter().map(|(name, _)| self.answer.probability(name)).sum()
    }

    /// The mean level of a scale, weighted by probability, where the lowest is 0.
    pub fn score(&self) -> Option<f64> {
        self.answer.score
    }

    /// Whether the model would not decide, or on a checklist left out an item.
    pub fn is_refused(&self) -> bool {
        self.answer.refused
    }

    /// The model that answered, if its engine said so. After an `escalate` it is the stronger one.
    pub fn model(&self) -> Option<&str> {
        self.answer.model.as_deref()
    }
}

#[diagnostic::do_not_recommend]
impl<Q: Question> FlockType for Decision<Q> {
    const NAME: &'static str = Q::INFO.name;
    const INFO: &'static TypeInfo =
        &TypeInfo { question: Some(Q::INFO), ..TypeInfo::new::<Self>(Self::NAME, Q::INFO.path) };
}

impl<Q: Question> JsonSchema for Decision<Q> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}Decision", Q::INFO.name).into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let option = |(name, criteria): &(&str, &str)| {
            ((*name).to_owned(), json!({ "type": "number", "minimum": 0, "maximum": 1, "description": criteria }))
        };
        let options: serde_json::Map<_, _> = Q::INFO.options.iter().map(option).collect();
        schemars::json_schema!({
            "type": "object",
            "description": Q::INFO.text(),
            "properties": {
                "choice": { "type": ["string", "null"], "description": "Null if unsure." },
                "probabilities": { "type": "object", "properties": options, "additionalProperties": false },
                "score": { "type": "number" },
                "threshold": { "type": "number" },
                "refused": { "type": "boolean" },
                "model": { "type": "string" },
            },
        })
    }
}

impl<Q: Question> fmt::Display for Decision<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.answer.describe(Q::INFO))
    }
}

impl<Q: Question> fmt::Debug for Decision<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(Q::INFO.name).field(&self.answer).finish()
    }
}

impl AnyArtifact {
    /// The question and its answer, if the artifact is a decision whose question this flock knows.
    pub(crate) fn answer(&self) -> Option<(&'static QuestionInfo, &Answer)> {
        self.header().info.question.map(|question| (question, (question.answer_in)(self.payload())))
    }

    /// Whether the artifact is a decision that passes one of these tests.
    pub(crate) fn meets_any(&self, tests: impl IntoIterator<Item = ConditionKind>) -> bool {
        self.answer().is_some_and(|(question, answer)| tests.into_iter().any(|test| answer.meets(question, test)))
    }

    pub(crate) fn is_unsure(&self) -> bool {
        self.meets_any([ConditionKind::Unsure])
    }
}
