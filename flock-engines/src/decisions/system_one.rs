//! The System One protocol of Jev, Microsoft's decision models and llama.cpp.

use flock_core::Image;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::examples;
use super::finding::Finding;
use super::inquiry::{Form, Inquiry, Query, describe, paragraphs};

/// How a server takes images.
#[derive(Clone, Copy)]
pub(super) enum Images {
    /// In a map, from which the server puts each in the place of its key in the text.
    Assets,
    DataUrls,
    Refused,
}

pub(super) fn body(model: &str, inquiry: &Inquiry<'_>, queries: &[Query<'_>], images: Images) -> Result<Value, String> {
    let questions: Map<_, _> = queries.iter().map(|it| (it.name.clone(), question(it, inquiry))).collect();
    let (mut body, mut state) = (json!({ "model": model, "questions": questions }), inquiry.subject.clone());
    match images {
        _ if inquiry.images.is_empty() => {}
        Images::Assets => {
            for (image, n) in inquiry.images.iter().zip(1..) {
                let placeholder = placeholder(image);
                state.push_str(&format!("\n\n[image {n}] = {placeholder}"));
                body["assets"][placeholder] = asset(image)?;
            }
        }
        Images::DataUrls => body["images"] = json!(inquiry.images),
        Images::Refused => {
            return Err("an input has an `Image`, and it reads only text; use `jev/`, `clef/` or `openai/`".to_owned());
        }
    }
    body["state"] = state.into();
    Ok(body)
}

/// The protocol has no place for instructions but the question: the state is what is judged.
fn question(query: &Query<'_>, inquiry: &Inquiry<'_>) -> Value {
    let examples = examples::as_text(&inquiry.examples, std::slice::from_ref(query));
    let instructions = paragraphs(&[&inquiry.guidance, &examples, &query.text]);
    match query.form {
        Form::Choice(options) => {
            let criteria = options.iter().map(|(name, criteria)| (*name, Some(*criteria).filter(|it| !it.is_empty())));
            json!({ "type": "choice", "instructions": instructions, "criteria": Value::from_iter(criteria) })
        }
        Form::Scale(levels) => {
            let criteria: Value = levels.iter().map(describe).collect();
            json!({ "type": "score", "instructions": instructions, "criteria": criteria })
        }
        Form::YesNo | Form::Item(_) => json!({ "type": "noul", "instructions": instructions }),
    }
}

/// Not `[image 1]`, which a text may hold too, and not random, which would defeat the cache.
fn placeholder(image: &Image) -> String {
    let digest: String = Sha256::digest(image.bytes())[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("<image-{digest}>")
}

fn asset(image: &Image) -> Result<Value, String> {
    match image.media_type().trim_start_matches("image/") {
        format @ ("png" | "jpeg") => Ok(json!({ "type": "image", "format": format, "data_base64": image.to_base64() })),
        format => Err(format!("an input has a {format} image, and it reads only png and jpeg; convert the image")),
    }
}

pub(super) fn finding<'r>(query: &Query<'r>, answers: &'r Value) -> Option<Finding<'r>> {
    let answer = answers.get(&query.name)?;
    let entries = || Some(answer["probabilities"].as_object()?.iter());
    Some(match (answer["type"].as_str()?, query.form) {
        ("refusal", _) => Finding::Refused,
        ("noul", _) => Finding::Yes(&answer["noul"]),
        ("choice", Form::Choice(_)) => {
            Finding::Probabilities(entries()?.map(|(option, it)| (Some(option.as_str()), it)).collect())
        }
        ("score", Form::Scale(levels)) => {
            let level = |index: &str| Some(levels.get(index.parse::<usize>().ok()?)?.0);
            Finding::Probabilities(entries()?.map(|(index, it)| (level(index), it)).collect())
        }
        _ => return None,
    })
}
