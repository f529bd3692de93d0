//! What a list shows of a payload.

use flock_core::AnyArtifact;
use flock_core::unstable::Access;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::python::boolean;

const MAX_CHARACTERS: usize = 200;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PreviewParams {
    /// Gives previews in place of payloads.
    #[serde(deserialize_with = "boolean::deserialize")]
    pub(crate) preview: bool,
}

/// How much of an artifact a reply has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Whole,
    Preview,
}

impl Detail {
    pub(crate) fn of(is_preview: bool) -> Self {
        if is_preview { Self::Preview } else { Self::Whole }
    }
}

/// What a reply says of an artifact's value.
#[derive(Clone, Default)]
pub(crate) struct Content {
    pub(super) payload: Box<RawValue>,
    pub(super) preview: Option<Preview>,
}

impl Content {
    pub(crate) fn of(artifact: &AnyArtifact, detail: Detail) -> Self {
        let has_payload = detail == Detail::Whole || Access::is_decision(artifact);
        let payload = has_payload.then(|| Access::payload_text(artifact).and_then(RawValue::from_string).ok());
        let preview = (detail == Detail::Preview).then(|| Preview::of(artifact));
        Self { payload: payload.flatten().unwrap_or_default(), preview }
    }
}

/// A payload in a few words.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Preview {
    /// Its first values, in one line of up to 200 characters.
    text: String,
    /// How many images it has. `/artifacts/{id}/thumbnail` gives the first.
    images: usize,
    documents: usize,
}

impl Preview {
    fn of(artifact: &AnyArtifact) -> Self {
        let (mut images, mut documents, mut text) = (Vec::new(), Vec::new(), String::new());
        add_values(&artifact.to_json_with_files(&mut images, &mut documents).unwrap_or_default(), &mut text);
        if let Some((end, _)) = text.char_indices().nth(MAX_CHARACTERS) {
            text.truncate(text.floor_char_boundary(end - 1));
            text.push('…');
        }
        Self { text, images: images.len(), documents: documents.len() }
    }
}

/// Stops once `line` is too long.
fn add_values(value: &Value, line: &mut String) {
    if line.chars().count() > MAX_CHARACTERS {
        return;
    }
    let mut add = |text: &str| {
        let beginning = String::from_iter(text.trim().chars().take(2 * MAX_CHARACTERS));
        if !line.is_empty() && !beginning.is_empty() {
            line.push_str(" · ");
        }
        line.push_str(&Vec::from_iter(beginning.split_whitespace()).join(" "));
    };
    match value {
        Value::Null => {}
        Value::String(text) => add(text),
        Value::Bool(_) | Value::Number(_) => add(&value.to_string()),
        Value::Array(items) => items.iter().take(MAX_CHARACTERS).for_each(|item| add_values(item, line)),
        Value::Object(fields) => fields.values().take(MAX_CHARACTERS).for_each(|field| add_values(field, line)),
    }
}
