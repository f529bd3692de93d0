//! OpenAI's Decisions protocol.

use serde_json::{Value, json};

use super::examples;
use super::finding::Finding;
use super::inquiry::{Form, Inquiry, Options, Query, paragraphs};

pub(super) const MAX_QUESTIONS: usize = 400;

pub(super) fn body(model: &str, inquiry: &Inquiry<'_>, queries: &[Query<'_>]) -> Value {
    let Inquiry { subject, images, .. } = inquiry;
    let guidance = paragraphs(&[&inquiry.guidance, &examples::as_text(&inquiry.examples, queries)]);
    let developer = (!guidance.is_empty()).then(|| json!({ "role": "developer", "content": guidance }));
    let images = images.iter().map(|image| json!({ "type": "input_image", "image_url": image }));
    let content: Value = images.chain([json!({ "type": "input_text", "text": subject })]).collect();
    let input: Value = developer.into_iter().chain([json!({ "role": "user", "content": content })]).collect();
    json!({ "model": model, "input": input, "questions": queries.iter().map(question).collect::<Value>() })
}

fn question(Query { name, text, form, .. }: &Query<'_>) -> Value {
    match *form {
        Form::Choice(options) => {
            json!({ "type": "choice", "name": name, "instructions": text, "choices": list(options, "value") })
        }
        Form::Scale(levels) => {
            json!({ "type": "score", "name": name, "instructions": text, "levels": list(levels, "label") })
        }
        Form::YesNo | Form::Item(_) => json!({ "type": "predicate", "name": name, "instructions": text }),
    }
}

fn list(options: Options<'_>, name_field: &str) -> Value {
    let entry = |(name, criteria): &(&str, &str)| match *criteria {
        "" => json!({ name_field: name }),
        criteria => json!({ name_field: name, "description": criteria }),
    };
    options.iter().map(entry).collect()
}

pub(super) fn finding<'r>(query: &Query<'_>, answers: &'r Value) -> Option<Finding<'r>> {
    let answer = answers.as_array()?.iter().find(|answer| answer["name"] == query.name)?;
    let by = |name_field: &str| {
        let entries = answer["probabilities"].as_array()?.iter();
        Some(Finding::Probabilities(entries.map(|it| (it[name_field].as_str(), &it["probability"])).collect()))
    };
    match (answer["type"].as_str()?, query.form) {
        ("refusal", _) => Some(Finding::Refused),
        ("predicate", _) => Some(Finding::Yes(&answer["probability"])),
        ("choice", Form::Choice(_)) => by("value"),
        ("score", Form::Scale(_)) => by("label"),
        _ => None,
    }
}
