//! What has come back from a model so far.

use serde_json::{Value, json};

use super::messages::{message, tool_call, written};
use crate::chat::ToolCall;

#[derive(Default)]
pub(crate) struct Heard {
    pub(crate) reasoning: String,
    pub(crate) commentary: String,
    pub(crate) text: String,
    pub(crate) refusal: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    /// In the provider's own word.
    pub(crate) stop_reason: Option<String>,
    /// In OpenTelemetry's.
    pub(super) finish_reason: Option<&'static str>,
}

impl Heard {
    /// Null if nothing has come.
    pub(super) fn to_messages(&self) -> Value {
        let refusal = self.refusal.iter().map(|content| json!({ "type": "refusal", "content": content }));
        let said = written(&self.reasoning, &self.commentary).chain(written("", &self.text));
        let parts = said.chain(refusal).chain(self.calls.iter().map(tool_call));
        let parts: Vec<_> = parts.collect();
        if parts.is_empty() && self.stop_reason.is_none() && self.finish_reason.is_none_or(|it| it == "error") {
            return Value::Null;
        }
        let mut reply = message("assistant", parts);
        reply["finish_reason"] = self.finish_reason.into();
        if let Some(reason) = &self.stop_reason {
            reply["provider_finish_reason"] = reason.as_str().into();
        }
        json!([reply])
    }
}
