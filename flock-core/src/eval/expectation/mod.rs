//! What the cases expect of the outputs, part by part. The score `match` and the confusion matrices follow from that.

mod find;

use std::sync::Arc;

use serde_json::Value as Json;

use super::labels::{Labels, NONE};
use super::report::{CaseResult, ConfusionMatrix, Got};
use super::score::{Scored, Scorer, describe_count};
use crate::data::key::{JoinKey, KeySchema};
use crate::data::types::{TypeInfo, Value};

/// All that the cases expect.
pub(super) struct Expectation(Vec<Part>);

/// One output, or one field of it.
struct Part {
    info: &'static TypeInfo,
    field: Option<String>,
    /// Whether it is all the outputs of a fan-out.
    is_list: bool,
    schema: KeySchema,
    labels: Option<Labels>,
    /// By case. `None` if the case says nothing of this part.
    expected: Vec<Option<Expected>>,
}

enum Expected {
    /// The output is not there.
    NoOutput,
    Value(Json),
}

impl Expectation {
    /// The score `match`. With `each_part`, also one for each of several parts, if no case leaves it out.
    pub(super) fn scorers<'a>(self: &Arc<Self>, each_part: bool) -> Vec<Scorer<'a, usize>> {
        let scorer = |name: String, parts: std::ops::Range<usize>| {
            let expectation = self.clone();
            let apply = Arc::new(move |position: &usize, outputs: &[Value]| {
                let mut is_match = true;
                for part in &expectation.0[parts.clone()] {
                    is_match &= part.matches(*position, outputs)?;
                }
                Ok(Scored::Number(is_match.into()))
            });
            Scorer { name, reads: Vec::new(), judge: None, apply }
        };
        let mut scorers = vec![scorer("match".to_owned(), 0..self.0.len())];
        for (index, part) in self.0.iter().enumerate().filter(|_| each_part && self.0.len() > 1) {
            if part.expected.iter().all(Option::is_some) {
                scorers.push(scorer(part.name(), index..index + 1));
            }
        }
        scorers
    }

    /// One for each part that has labels. It notes the expected labels in `results`.
    pub(super) fn confusion_matrices(&self, results: &mut [CaseResult]) -> Vec<ConfusionMatrix> {
        let mut matrices = Vec::new();
        for (part, labels) in self.0.iter().filter_map(|part| Some((part, part.labels.as_ref()?))) {
            let mut matrix = ConfusionMatrix::new(part.name(), labels);
            for (result, expected) in results.iter_mut().zip(&part.expected) {
                let label = match expected {
                    Some(Expected::Value(value)) => labels.find(value).unwrap_or(NONE),
                    Some(Expected::NoOutput) => NONE,
                    None => continue,
                };
                result.expected_labels.push((part.name(), label.to_owned()));
                for trial in &result.trials {
                    matrix.add(label, if trial.failure.is_some() { Got::Failed } else { part.label(&trial.outputs) });
                }
            }
            matrices.push(matrix);
        }
        matrices
    }
}

impl Part {
    fn name(&self) -> String {
        let field = self.field.as_ref().map(|field| format!(".{field}"));
        format!("{}{}", self.info.name, field.unwrap_or_default())
    }

    /// The error says why the outputs do not have this part once.
    fn find_in(&self, outputs: &[Value]) -> Result<Option<Json>, String> {
        let values = outputs.iter().filter(|output| output.info.is(self.info));
        let mut values = values.map(json_of).collect::<Result<Vec<_>, _>>()?;
        if self.is_list {
            return Ok(Some(values.into()));
        }
        if values.len() > 1 {
            return Err(format!("it gave {}", describe_count(values.len(), self.info)));
        }
        Ok(values.pop().map(|value| match &self.field {
            Some(field) => value[field].clone(),
            None => value,
        }))
    }

    fn matches(&self, position: usize, outputs: &[Value]) -> Result<bool, String> {
        let Some(expected) = &self.expected[position] else { return Ok(true) };
        match (expected, self.find_in(outputs)?) {
            (Expected::NoOutput, got) => Ok(got.is_none_or(|got| self.is_list && got[0].is_null())),
            (Expected::Value(_), None) => Err(format!("it gave {}", describe_count(0, self.info))),
            (Expected::Value(expected), Some(got)) => Ok(match &self.labels {
                Some(labels) if labels.items_with_yes(expected).is_some() => {
                    labels.items_with_yes(expected) == labels.items_with_yes(&got)
                }
                // The data of a variant counts too, unless the case has only its name.
                Some(labels) if labels.is_decision || !expected.is_object() => {
                    labels.find(expected) == labels.find(&got)
                }
                _ => self.canonical(expected.clone()) == self.canonical(got),
            }),
        }
    }

    fn canonical(&self, value: Json) -> Vec<JoinKey> {
        match value {
            Json::Array(items) if self.is_list => items.into_iter().map(|item| self.schema.encode(item)).collect(),
            value => vec![self.schema.encode(value)],
        }
    }

    fn label(&self, outputs: &[Value]) -> Got {
        match (self.find_in(outputs), &self.labels) {
            (Ok(Some(value)), Some(labels)) => labels.find(&value).map_or(Got::Unsure, |it| Got::Label(it.to_owned())),
            (Ok(_), _) => Got::Label(NONE.to_owned()),
            (Err(_), _) => Got::Label("(several)".to_owned()),
        }
    }
}

pub(super) fn json_of(value: &Value) -> Result<Json, String> {
    value.info.methods.write_json(&*value.payload).map_err(|error| format!("{} is not JSON: {error}", value.info.name))
}
