//! Describes a tool whose calls wait for a person.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;

/// A tool whose calls need approval. It prints as a phrase, such as "some calls of refund, within 2days".
#[derive(Clone, Debug)]
pub struct ApprovalSpec {
    /// The tool's name.
    pub tool: String,
    /// The MCP server that offers it, if any.
    pub server: Option<&'static str>,
    /// Whether the arguments decide if a call waits.
    pub is_conditional: bool,
    /// How long a call waits at most.
    pub within: Option<Duration>,
    /// The names and labels of which an approver needs one, if any.
    pub by: Vec<String>,
}

impl fmt::Display for ApprovalSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", if self.is_conditional { "some calls" } else { "each call" }, self.tool)?;
        if let Some(server) = self.server {
            write!(f, " on {server}")?;
        }
        if !self.by.is_empty() {
            write!(f, ", by {}", self.by.join(" or "))?;
        }
        self.within.map_or(Ok(()), |limit| write!(f, ", within {}", format_duration(limit)))
    }
}
