//! The question that a tool with `approval` asks a person, and its answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::types::{FlockType, TypeInfo};

/// A model wants to call this tool with these arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// The name of the tool.
    pub tool: String,
    /// The arguments with which it will execute.
    pub arguments: serde_json::Value,
}

// The names have a prefix, since programs have types of their own that are called `Approval`.
#[diagnostic::do_not_recommend]
impl FlockType for ToolCall {
    const NAME: &'static str = "flock.ToolCall";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::ToolCall");
}

/// Whether a tool call may execute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// Whether the call may execute.
    granted: bool,
    /// Why not. The model is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Approval {
    /// Lets the call execute.
    pub fn granted() -> Self {
        Self { granted: true, reason: None }
    }

    /// Refuses the call. The model gets the reason in place of a result.
    pub fn denied(reason: impl Into<String>) -> Self {
        Self { granted: false, reason: Some(reason.into()) }
    }

    /// Whether the call may execute.
    pub fn is_granted(&self) -> bool {
        self.granted
    }

    /// Why the call was denied.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

#[diagnostic::do_not_recommend]
impl FlockType for Approval {
    const NAME: &'static str = "flock.Approval";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::Approval");
}
