//! Messages and their parts.

use flock_core::Image;
use serde_json::{Value, json};

use crate::chat::{Attached, Chat, ToolCall};

pub(crate) fn message(role: &str, parts: impl IntoIterator<Item = Value>) -> Value {
    json!({ "role": role, "parts": Value::from_iter(parts) })
}

pub(crate) fn text(content: &str) -> Value {
    json!({ "type": "text", "content": content })
}

/// What a model has written, without the parts that are empty.
pub(crate) fn written(reasoning: &str, reply: &str) -> impl Iterator<Item = Value> + use<> {
    let reasoning = (!reasoning.is_empty()).then(|| json!({ "type": "reasoning", "content": reasoning }));
    reasoning.into_iter().chain((!reply.is_empty()).then(|| text(reply)))
}

pub(crate) fn tool_call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    json!({ "type": "tool_call", "id": id, "name": name, "arguments": arguments })
}

/// Without its data, which would crowd out the text.
fn file(modality: &str, media_type: &str, data: &[u8]) -> Value {
    json!({ "type": "attachment", "modality": modality, "mime_type": media_type, "bytes": data.len() })
}

pub(crate) fn image(image: &Image) -> Value {
    file("image", image.media_type(), image.bytes())
}

/// The turns of a chat, up to its first tool call.
pub(crate) fn turns(chat: &Chat) -> Vec<Value> {
    let turns = chat.turns_with_files().map(|(role, content, Attached { images, documents })| {
        let documents = documents.iter().map(|(it, _)| file("document", it.media_type(), it.bytes()));
        message(role.name(), images.iter().map(image).chain(documents).chain([text(content)]))
    });
    turns.collect()
}
