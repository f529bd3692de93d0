//! A judge that is known by its name alone. Its types say what it is shown, and where its score is.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Member;
use crate::agent::registered::RegisteredAgent;
use crate::data::input::columns::fields_of;
use crate::data::schema::{Kind, OutsideSchema, Shape};
use crate::data::types::{TypeInfo, Value};
use crate::eval::expectation::json_of;
use crate::eval::score::{Judge, Scored, Scorer};
use crate::{Error, Flock, QuestionKind, Result};

/// An agent that scores the outputs of a [`JsonEvaluation`](super::JsonEvaluation).
#[derive(Clone)]
pub struct JsonJudge {
    pub(crate) agent: Arc<RegisteredAgent>,
    /// The field of its output that has the score. `None` if that is the output itself.
    score_field: Option<String>,
}

impl JsonJudge {
    /// The agent of this name. It fails unless the agent gives a score.
    pub fn new(flock: &Flock, name: &str) -> Result<Self> {
        let agent = flock.runtime().agent(name).ok_or_else(|| Error::UnknownAgent(name.to_owned()))?.clone();
        let score_field = match agent.declared.outputs {
            [output] if output.amount.bounds().1 == 1 => find_score(output.info),
            _ => None,
        };
        let score_field = score_field.ok_or_else(|| {
            Error::InvalidArgument(format!(
                "`{name}` cannot be a judge: it must publish one value that has one bool or number, or a field \
                 `score`, or decide a yes or no, a scale or a checklist"
            ))
        })?;
        Ok(Self { agent, score_field })
    }

    /// `cases` has the inputs of each case, and its references by type name.
    pub(super) fn into_scorer<'a>(self, cases: Vec<(Vec<Value>, Json)>) -> Scorer<'a, usize> {
        let Self { agent, score_field } = self;
        let members = Member::inputs_of(agent.declared);
        let apply = Arc::new(move |position: &usize, outputs: &[Value]| {
            let (inputs, references) = &cases[*position];
            let shown = members.iter().map(|member| show(member, inputs, outputs, references));
            Ok(Scored::AskJudge(shown.collect::<Result<Vec<_>, _>>()?.concat()))
        });
        let read_verdict = Arc::new(move |_: &(), outputs: &[Value]| {
            score_of(outputs.first().ok_or("it gave no output")?, score_field.as_deref())
        });
        Scorer { name: agent.name().to_string(), reads: Vec::new(), judge: Some(Judge { agent, read_verdict }), apply }
    }
}

/// `None` if the type has no score, and otherwise the field that has it.
fn find_score(info: &TypeInfo) -> Option<Option<String>> {
    if let Some(question) = info.question {
        return (question.kind != QuestionKind::Choice).then_some(None);
    }
    let is_score = |shape: &Shape| matches!(shape.kind, Kind::Scalar("boolean" | "integer" | "number"));
    let shape = OutsideSchema::read(info.name, &info.schema()).ok()?.shape;
    let Some(fields) = fields_of(&shape) else { return is_score(&shape).then_some(None) };
    match &Vec::from_iter(fields.iter().filter(|field| is_score(&field.shape)))[..] {
        [only] => Some(Some(only.name.clone())),
        several => several.iter().find(|field| field.name == "score").map(|field| Some(field.name.clone())),
    }
}

/// The values of one type for the judge: outputs, after any inputs of that type that it has room for. A type that is
/// neither comes from `references`.
fn show(member: &Member, inputs: &[Value], outputs: &[Value], references: &Json) -> Result<Vec<Value>, String> {
    let info = member.info;
    // The judge may come from another definition, whose type of this name has only the fields that it needs.
    let of_type = inputs.iter().chain(outputs).filter(|value| value.info.name == info.name);
    let mut found = of_type.map(json_of).collect::<Result<Vec<_>, _>>()?;
    if let Some(reference) = references.get(info.name) {
        found.extend_from_slice(member.values_in(reference));
    }
    let count = member.count.unwrap_or(found.len());
    let shown = match found.len().checked_sub(count) {
        Some(first) => &found[first..],
        None if member.is_optional => &[],
        None => return Err(format!("it gave no {} for the judge", info.name)),
    };
    let read = |json| info.read_json(json).map(|payload| Value { info, payload });
    shown.iter().map(read).collect::<Result<_, _>>().map_err(|error| format!("the judge cannot take it: {error}"))
}

fn score_of(verdict: &Value, field: Option<&str>) -> Result<f64, String> {
    let json = json_of(verdict)?;
    let score = match (verdict.info.question.map(|question| question.kind), json["choice"].as_str()) {
        (Some(QuestionKind::Scale), _) => json["score"].as_f64(),
        (Some(_), choice) => choice.map(|choice| matches!(choice, "yes" | "passed").into()),
        (None, _) => {
            let score = field.map_or(&json, |field| &json[field]);
            score.as_f64().or(score.as_bool().map(f64::from))
        }
    };
    match score.ok_or("it was unsure")? {
        score if score < 0.0 => Err(format!("it gave {score}, and a score is 0 or more")),
        score => Ok(score),
    }
}
