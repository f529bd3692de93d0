//! Prepares payloads for a span: takes out secrets and the data of files, and bounds their size.

use std::collections::VecDeque;

use parking_lot::RwLock;
use serde_json::{Value, json};

use super::cut::{Items, fit, fit_made};
use crate::AnyArtifact;

const MAX_PAYLOAD_BYTES: usize = 64 << 10;
const MAX_CONVERSATION_BYTES: usize = 256 << 10;
/// A shorter `data:` URL crowds nothing out.
const MAX_DATA_URL_BYTES: usize = 256;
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

    /// `json` without secrets, and with a note in the place of each file.
    pub(super) fn clean(&self, json: Value) -> Value {
        match json {
            Value::String(text) => self.redact(note_on_file(&text).unwrap_or(text)).into(),
            Value::Array(items) => items.into_iter().map(|item| self.clean(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (self.redact(name), self.clean(field))).collect()
            }
            other => other,
        }
    }
}

/// Such as `[image/png, 48213 bytes]`, if `text` is a long `data:` URL.
fn note_on_file(text: &str) -> Option<String> {
    let (media_type, data) = text.strip_prefix("data:")?.split_once(";base64,")?;
    let is_file = text.len() > MAX_DATA_URL_BYTES && !text.bytes().any(|byte| byte.is_ascii_whitespace());
    is_file.then(|| format!("[{media_type}, {} bytes]", data.trim_end_matches('=').len() * 3 / 4))
}

/// What a payload is, which decides how it is cut.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// What a model was sent, or has answered.
    Messages,
    /// What a model was sent beside its messages.
    Request,
    Plain,
}

impl Form {
    pub(super) fn write(self, json: Value) -> String {
        let (room, items) = match self {
            Self::Messages => (MAX_CONVERSATION_BYTES, Items::Messages),
            Self::Request => (MAX_CONVERSATION_BYTES, Items::Anything),
            Self::Plain => (MAX_PAYLOAD_BYTES, Items::Anything),
        };
        fit(json, room, items).to_string()
    }
}

/// A JSON array of `artifacts`, cleaned and cut. A batch may be huge, so those that a span leaves out are not read.
pub(super) fn of_artifacts(artifacts: &[&AnyArtifact], secrets: &Secrets) -> Value {
    fit_made(artifacts.len(), MAX_PAYLOAD_BYTES, |at| {
        let artifact = artifacts[at];
        secrets.clean(json!({ "type": artifact.type_name(), "id": artifact.id(), "payload": artifact.to_json().ok() }))
    })
}
