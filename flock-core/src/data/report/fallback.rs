//! A failure that an agent's `fallback` has handled.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::failure::MAX_MESSAGE_BYTES;
use super::{FailureKind, Fault};

/// Why a run was handed to its agent's `fallback`.
// Stores hold its JSON, so the names of its fields must not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    agent: String,
    attempts: u32,
    kind: FailureKind,
    message: String,
}

impl Fallback {
    /// `agent` takes over after `attempts`, of which the last has ended in `fault`.
    pub(crate) fn new(agent: &str, attempts: u32, fault: Fault) -> Self {
        Self { agent: agent.to_owned(), attempts, kind: fault.kind, message: fault.message }
    }

    /// The agent that took over.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// How often the first agent was tried.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// What ended the first agent's last attempt.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The first agent's error and its causes as text, up to 8 KB.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The fault of the whole run, if the fallback has ended in `fault`. Its message has both errors.
    pub(crate) fn also_failed(&self, fault: Fault) -> Fault {
        let first = &self.message[..self.message.floor_char_boundary(MAX_MESSAGE_BYTES / 2)];
        let message = format!("{first}; then its fallback {} failed: {}", self.agent, fault.message);
        fault.with_message(message)
    }
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fell back on {}: {}", self.agent, self.message)
    }
}
