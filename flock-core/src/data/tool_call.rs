//! What a run's record says of one tool call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ArtifactId;

/// One call of a tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolCallRecord {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) outcome: ToolOutcome,
    pub(crate) question: Option<ArtifactId>,
    pub(crate) answered_by: Option<String>,
}

/// How a tool call has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolOutcome {
    /// The tool is executing. In a record, it was still doing so when its attempt ended, as by a timeout.
    Started,
    /// The tool gave a result.
    Succeeded,
    /// The tool gave an error, or its arguments were invalid.
    Failed,
    /// A person denied the call, which did not execute.
    Denied,
    /// Nobody answered in time, and the call did not execute.
    Expired,
}

impl ToolCallRecord {
    /// What [`Ctx::call_id`](crate::Ctx::call_id) gave the tool.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// How the call has ended.
    pub fn outcome(&self) -> ToolOutcome {
        self.outcome
    }

    /// The [`ToolCall`](crate::ToolCall) artifact with which a person was asked for approval.
    pub fn question(&self) -> Option<&ArtifactId> {
        self.question.as_ref()
    }

    /// Who granted or denied the call, if they have a name.
    pub fn answered_by(&self) -> Option<&str> {
        self.answered_by.as_deref()
    }
}
