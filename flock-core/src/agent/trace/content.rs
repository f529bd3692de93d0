//! Makes payloads fit for a span: without secrets, and of bounded size.

use std::collections::VecDeque;

use parking_lot::RwLock;
use serde_json::{Value, json};

use crate::AnyArtifact;

const MAX_PAYLOAD_BYTES: usize = 64 << 10;
/// Tokens are renewed, so the oldest make room.
const MAX_SECRETS: usize = 256;

/// The keys that models were called with. A server may echo one into a reply, and so into any later span.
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

    /// Valid JSON, also if it had to be cut.
    pub(super) fn payload(&self, json: Value) -> String {
        let text = self.redact_json(json).to_string();
        if text.len() <= MAX_PAYLOAD_BYTES {
            return text;
        }
        // Quoting JSON at most doubles it.
        json!({ "truncated": true, "start": text[..text.floor_char_boundary(MAX_PAYLOAD_BYTES / 2 - 32)] }).to_string()
    }
}

/// It stops once there is more than a span keeps, since a batch may be huge.
pub(super) fn of_artifacts<'a>(artifacts: impl IntoIterator<Item = &'a AnyArtifact>) -> Value {
    let (mut items, mut bytes) = (Vec::new(), 0);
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
