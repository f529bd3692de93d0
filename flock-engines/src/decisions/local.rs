//! One run with the embedded model, which weighs each option as a reply that it might write.

use flock_core::{AnyArtifact, BoxError, EngineReply, EngineRequest};
use serde_json::{Value, json};

use super::examples::Solved;
use super::inquiry::{Form, Inquiry, Probabilities, Query};
use crate::cache::Cache;
use crate::chat::Files;
use crate::embedded::Embedded;
use crate::options::Options;

pub(super) async fn decide(
    model: &Embedded,
    request: &EngineRequest,
    options: &Options,
    cache: Option<&Cache>,
) -> Result<EngineReply, BoxError> {
    let inquiry = Inquiry::of(request)?;
    model.refuse_files(&Files { images: inquiry.images.clone(), ..Files::default() })?;
    let worded = word(&inquiry, request);
    let slot = cache.map(|cache| cache.slot(&model.name, &worded, &Files::default(), request.ctx()));
    let weighed = match slot.as_ref().and_then(|slot| serde_json::from_str(&slot.get()?).ok()) {
        Some(weighed) => weighed,
        None => model.decide(worded, request, options).await?,
    };
    slot.into_iter().for_each(|slot| slot.put(&json!(weighed).to_string()));
    let found: Vec<_> = inquiry.queries.iter().zip(weighed).map(|(query, weights)| named(query, weights)).collect();
    inquiry.reply(request, &found, &model.name)
}

pub(super) fn preview(request: &EngineRequest) -> Result<String, BoxError> {
    let worded = word(&Inquiry::of(request)?, request);
    let queries = worded.queries.iter().map(|it| format!("{}\n--- one of {:?}\n", it.text, it.replies));
    let queries: String = queries.collect();
    let turns =
        worded.examples.iter().map(|(question, reply)| format!("--- user\n{question}\n\n--- assistant\n{reply}\n\n"));
    let examples: String = turns.collect();
    Ok(format!("\n--- system\n{}\n\n{examples}--- user\n{}{queries}", worded.instructions, worded.subject))
}

/// The options stand in the system turn, which is the same in all of an agent's runs, and so is cached.
fn word(inquiry: &Inquiry<'_>, request: &EngineRequest) -> flock_inference::Inquiry {
    let legends: Vec<_> = inquiry.queries.iter().filter_map(legend).collect();
    let manner = if legends.is_empty() { "Answer yes or no." } else { "Reply with the category that fits best." };
    let opening = format!("{}\n{manner}", inquiry.guidance).trim_start().to_owned();
    flock_inference::Inquiry {
        label: request.contract().agent().to_owned(),
        instructions: [vec![opening], legends].concat().join("\n\n"),
        examples: inquiry.examples.iter().flat_map(|example| as_turns(example, &inquiry.queries)).collect(),
        subject: lone_text(request.artifacts()).unwrap_or_else(|| inquiry.subject.clone()),
        blank: "N/A".to_owned(),
        queries: inquiry.queries.iter().map(ask).collect(),
    }
}

/// Each question about an example, with its right reply. The first of them has the subject.
fn as_turns(example: &Solved<'_>, queries: &[Query<'_>]) -> Vec<(String, String)> {
    let mut subject = Some(lone_text(example.inputs).unwrap_or_else(|| example.subject.clone()));
    let turn = |query: &Query<'_>| {
        let flock_inference::Query { text, replies } = ask(query);
        let question = subject.take().map_or_else(|| query.text.clone(), |subject| subject + &text);
        (question, replies[example.answers[query.position]].trim_end().to_owned())
    };
    queries.iter().map(turn).collect()
}

/// A small model reads a text best with nothing around it.
fn lone_text(inputs: &[AnyArtifact]) -> Option<String> {
    let [input] = inputs else { return None };
    match input.to_json().ok()? {
        Value::Object(fields) if fields.len() == 1 => fields.values().next()?.as_str().map(str::to_owned),
        value => value.as_str().map(str::to_owned),
    }
}

/// Each option is shown as an example of its own reply, which a small model follows far better than a list.
fn legend(query: &Query<'_>) -> Option<String> {
    let (Form::Choice(options) | Form::Scale(options)) = query.form else { return None };
    let example = |&(name, criteria): &(&str, &str)| {
        format!("\n{} -> Category: {name}", if criteria.is_empty() { name } else { criteria })
    };
    Some(format!("{}{}", query.text, options.iter().map(example).collect::<String>()))
}

fn ask(query: &Query<'_>) -> flock_inference::Query {
    let replies = match query.form {
        // With the line's end, `tech` is not the beginning of `tech_support`.
        Form::Choice(options) | Form::Scale(options) => {
            options.iter().map(|it| format!("Category: {}\n", it.0)).collect()
        }
        Form::YesNo | Form::Item(_) => vec!["Yes".to_owned(), "No".to_owned()],
    };
    flock_inference::Query { text: format!("\n\n{}", query.text), replies }
}

fn named<'a>(query: &Query<'a>, weights: Vec<f64>) -> Probabilities<'a> {
    let names = match query.form {
        Form::Choice(options) | Form::Scale(options) => options.iter().map(|(name, _)| *name).collect(),
        Form::YesNo => vec!["yes", "no"],
        Form::Item(item) => vec![item],
    };
    Some(names.into_iter().zip(weights).collect())
}
