//! The `detail` of a refusal, where Python Flock and its web framework, FastAPI, set the form.

use schemars::JsonSchema;
use serde::Serialize;

/// For an artifact that is missing or hidden.
pub(crate) const ARTIFACT_NOT_FOUND: &str = "artifact not found";

/// For an agent that was run directly, and failed with this message.
pub(crate) fn agent_failed(message: &str) -> String {
    format!("Agent execution failed: {message}")
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Detail {
    Text(String),
    Malformed(Vec<Malformed>),
}

/// A fault in the form of a request.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Malformed {
    r#type: &'static str,
    /// `body`, `query`, `path` or `header`, and then the way to the value.
    loc: Vec<String>,
    msg: String,
}

impl Detail {
    /// FastAPI's detail of a 422, with one fault.
    pub(crate) fn malformed(location: Vec<String>, message: String) -> Self {
        Self::Malformed(vec![Malformed { r#type: "value_error", loc: location, msg: message }])
    }
}
