//! Prepares payloads for a span: redacts secrets, and bounds their size.

use std::collections::VecDeque;

use parking_lot::RwLock;
use serde_json::{Value, json};

use crate::AnyArtifact;

const MAX_PAYLOAD_BYTES: usize = 64 << 10;
/// Access tokens are renewed, so the list would grow for ever. The oldest secrets are evicted.
const MAX_SECRETS: usize = 256;

/// The API keys that models were called with. A server may echo one into a reply, and so into any later span.
#[derive(Default)]
pub(super) struct Secrets(RwLock<VecDeque<String>>);

impl Secrets {
    pub(super) fn add(&self, secret: &str) {
        let mut secrets = self.0.write();
        secrets.retain(|known| known != secret);
        secrets.push_front(secret.to_owned());
        secrets.truncate(MAX_SECRETS);
    }

    pub(super) fn redact(&self, mut text: String) -> String {
        for secret in self.0.read().iter() {
            if text.contains(secret) {
                text = text.replace(secret, "[redacted]");
            }
        }
        text
    }

    fn redact_json(&self, json: Value) -> Value {
        match json {
            Value::String(text) => self.redact(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact_json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (self.redact(name), self.redact_json(field))).collect()
            }
            other => other,
        }
    }

    /// Serialises `json` without secrets. The result is valid JSON even if it had to be truncated.
    pub(super) fn payload(&self, json: Value) -> String {
        let text = self.redact_json(json).to_string();
        if text.len() <= MAX_PAYLOAD_BYTES {
            return text;
        }
        // Escaping JSON as a string at most doubles its length.
        let end = text.floor_char_boundary(MAX_PAYLOAD_BYTES / 2 - 32);
        json!({ "truncated": true, "start": text[..end] }).to_string()
    }
}

/// A JSON array of `artifacts`. A batch may be huge, so the array ends once it holds more than a span keeps.
pub(super) fn of_artifacts<'a>(artifacts: impl IntoIterator<Item = &'a AnyArtifact>) -> Value {
    let mut items = Vec::new();
    let mut bytes = 0;
    for artifact in artifacts {
        if bytes > 2 * MAX_PAYLOAD_BYTES {
            break;
        }
        let item = json!({ "type": artifact.type_name(), "id": artifact.id(), "payload": artifact.to_json().ok() });
        bytes += item.to_string().len();
        items.push(item);
    }
    items.into()
}
