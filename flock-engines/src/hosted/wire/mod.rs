//! The formats of a chat. Each module has only what genai lacks or gets wrong in its format.

pub(super) mod anthropic;
pub(super) mod chat_completions;
pub(super) mod gemini;
pub(super) mod ollama;
pub(super) mod responses;
pub(super) mod through_genai;

use serde_json::{Value, json};

use self::through_genai::Parsed;
use super::history::Call;
use super::reply::Reply;
use crate::chat::{Role, ToolCall, ToolOffer};
use crate::options::ReasoningEffort;

/// The effort and the budget of tokens that a model is sent, which may not be those of the options.
pub(super) type Reasoning = (Option<ReasoningEffort>, Option<u32>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wire {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
    Cohere,
}

impl Wire {
    pub(super) fn is_read_by_genai(self) -> bool {
        !matches!(self, Self::ChatCompletions | Self::Responses | Self::Ollama)
    }

    /// `parsed` is what genai has made of the body, if anything.
    pub(super) fn read(self, body: &Value, parsed: Parsed) -> Reply {
        match self {
            Self::ChatCompletions => chat_completions::read(body),
            Self::Responses => responses::read(body),
            Self::Ollama => ollama::read(body),
            _ => through_genai::read(self, body, parsed),
        }
    }

    /// The reasoning and the text of a `reply` with `calls`, as far as they go back to the provider.
    pub(super) fn sent_back(self, reply: &Value, calls: &[Call<'_>]) -> (String, String) {
        let (reasoning, content) = match self {
            Self::ChatCompletions => chat_completions::sent_back(reply),
            Self::Responses => responses::sent_back(reply, calls),
            Self::Ollama => (text(&reply["thinking"]).to_owned(), text(&reply["content"]).to_owned()),
            _ => through_genai::sent_back(self, reply),
        };
        (reasoning, if content.trim().is_empty() { String::new() } else { content })
    }

    /// Builds up the body that the reply would have had without a stream, as far as `read` needs it. Gives any new text
    /// that genai is not relied on for.
    pub(super) fn add_frame(self, body: &mut Value, frame: Value) -> Option<String> {
        let Value::Object(frame) = frame else { return None };
        match self {
            Self::ChatCompletions => chat_completions::add_frame(body, frame),
            Self::Responses => responses::add_frame(body, frame),
            Self::Ollama => ollama::add_frame(body, frame),
            _ => through_genai::add_frame(body, frame),
        }
        .filter(|text| !text.is_empty())
    }
}

/// A string, or else nothing.
fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}

/// A list's items, or else none.
fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn append(json: &mut Value, more: &str) {
    match json {
        Value::String(text) => text.push_str(more),
        _ => *json = more.into(),
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = Value::Array(vec![item]),
    }
}

/// Arguments that are not JSON stay a string, so that the model can be told.
fn tool_call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let arguments = match arguments {
        Value::String(json) if json.trim().is_empty() => Value::Null,
        Value::String(json) => serde_json::from_str(json).unwrap_or_else(|_| arguments.clone()),
        other => other.clone(),
    };
    ToolCall { id: text(id).to_owned(), name: text(name).to_owned(), arguments }
}

fn turn(role: Role, text: &str) -> Value {
    json!({ "role": role.name(), "content": text })
}

/// Marks the last part of a message for a provider's cache. `text_type` is what the format calls a part that is text.
fn mark_end(message: &mut Value, text_type: &str, name: &str, mark: Value) {
    if message["content"].is_string() {
        message["content"] = json!([{ "type": text_type, "text": message["content"] }]);
    }
    if let Some(part) = message["content"].as_array_mut().and_then(|parts| parts.last_mut()) {
        part[name] = mark;
    }
}

/// The formats differ in what they call the schema of a tool's arguments.
fn declaration(tool: &ToolOffer, schema_field: &str) -> Value {
    json!({ "name": tool.name, "description": tool.description, schema_field: tool.parameters })
}

/// Without the fields that hold nothing, which a provider may send and yet refuse.
fn without_blanks(json: &Value) -> Value {
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let fields = json.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value));
    Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// As OpenAI spells it.
pub(super) fn effort_word(effort: ReasoningEffort) -> String {
    if effort == ReasoningEffort::Off { "none".to_owned() } else { format!("{effort:?}").to_lowercase() }
}

/// For a model that takes only a number of tokens.
fn budget_of(effort: ReasoningEffort) -> u32 {
    match effort {
        ReasoningEffort::Off => 0,
        ReasoningEffort::Minimal => 1024,
        ReasoningEffort::Low => 2048,
        ReasoningEffort::Medium => 8192,
        ReasoningEffort::High | ReasoningEffort::XHigh | ReasoningEffort::Max => 24_576,
    }
}
