//! The stored form of a tool call, in a run's record and in its journal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ArtifactId, ToolCallRecord, ToolOutcome};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredToolCall {
    id: String,
    tool: String,
    /// As text, since a model may nest them as deeply as JSON can be read.
    arguments: String,
    outcome: ToolOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    question: Option<ArtifactId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
}

impl StoredToolCall {
    pub(crate) fn bytes(&self) -> usize {
        self.arguments.len()
    }
}

impl From<&ToolCallRecord> for StoredToolCall {
    fn from(call: &ToolCallRecord) -> Self {
        let ToolCallRecord { id, tool, arguments, outcome, question, answered_by } = call.clone();
        Self { id, tool, arguments: arguments.to_string(), outcome, question, answered_by }
    }
}

#[doc(hidden)]
impl From<StoredToolCall> for ToolCallRecord {
    fn from(StoredToolCall { id, tool, arguments, outcome, question, answered_by }: StoredToolCall) -> Self {
        let arguments = arguments.parse().unwrap_or(Value::String(arguments));
        Self { id, tool, arguments, outcome, question, answered_by }
    }
}
