//! What can go wrong in a call to a flock.

use std::fmt;
use std::time::Duration;

use crate::base::causes::{BoxError, with_causes};
use crate::{ArtifactId, BudgetExceeded, CorrelationId, Failure, RunsFailed, ValidationError};

/// A result whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a call to a flock.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `build()` found these problems.
    #[error("the flock cannot be built:{}", .0.iter().map(|problem| format!("\n  - {problem}")).collect::<String>())]
    Build(Vec<String>),
    /// A value broke a field rule.
    #[error(transparent)]
    Invalid(#[from] ValidationError),
    /// A publish had a type or an option that this flock does not take.
    #[error("{0}")]
    Refused(String),
    /// A publish would have gone to another tenant, or into a cascade that its caller may not join.
    #[error("{0}")]
    Forbidden(String),
    /// A publish named nothing that it answers, and a gate holds several things that it could.
    #[error("at {agent}, this {type_name} {}", ambiguous(.candidates))]
    #[non_exhaustive]
    Ambiguous {
        /// The agent whose gate holds them.
        agent: String,
        /// The type of the publish.
        type_name: &'static str,
        /// Up to ten of them, oldest first.
        candidates: Vec<ArtifactId>,
    },
    /// `publish_many` stopped at one of its values.
    #[error("value {index} was refused, with {published} published before it: {cause}")]
    #[non_exhaustive]
    Item {
        /// The position of the value, from 0.
        index: usize,
        /// How many values were published. It is 0 if a value is invalid, since all are checked first.
        published: usize,
        /// Why it was refused.
        cause: Box<Error>,
    },
    /// Runs failed.
    #[error(transparent)]
    RunsFailed(#[from] RunsFailed),
    /// A budget is used up.
    #[error(transparent)]
    Budget(#[from] BudgetExceeded),
    /// The run of an `invoke` failed.
    #[error(transparent)]
    Invoke(Failure),
    /// An engine asked for an input that the run does not have.
    #[error("{agent} has no input of type {type_name}")]
    #[non_exhaustive]
    MissingInput {
        /// The agent that ran.
        agent: String,
        /// The type that was asked for.
        type_name: &'static str,
    },
    /// A stored artifact is not a valid value of its type, as that is now.
    #[error("the stored {type_name} `{id}` cannot be read: {reason}")]
    #[non_exhaustive]
    Unreadable {
        /// Its type.
        type_name: String,
        /// Its id.
        id: ArtifactId,
        /// The field, and what is wrong with it.
        reason: String,
    },
    /// No agent has this name.
    #[error("this flock has no agent named `{}`{}", .0, snake_case_hint(.0))]
    UnknownAgent(String),
    /// No artifact has this id.
    #[error("the blackboard has no artifact with the id `{0}`")]
    UnknownArtifact(ArtifactId),
    /// No cascade has this id.
    #[error("the blackboard has no cascade with the id `{0}`")]
    UnknownCascade(CorrelationId),
    /// The cascade was cancelled, and takes no more artifacts.
    #[error("the cascade `{0}` was cancelled; publish with another correlation id")]
    Cancelled(CorrelationId),
    /// The condition of `run_until` did not come true in time.
    #[error("the condition was not met within {0:?}")]
    TimedOut(Duration),
    /// An application has as many requests as it may.
    #[error("the application is at capacity; try again later")]
    AtCapacity,
    /// The flock has shut down.
    #[error("the flock has shut down")]
    ShutDown,
    /// The flock has stopped by itself, for this reason. A new one resumes its work.
    #[error("the flock has halted, because {0}")]
    Halted(String),
    /// The store failed.
    #[error("the store failed: {0}")]
    Store(BoxError),
    /// Any other error.
    #[error(transparent)]
    Other(#[from] BoxError),
}

fn snake_case_hint(name: &str) -> &'static str {
    if name.contains(char::is_uppercase) { "; a struct goes by its name in snake case" } else { "" }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Other(error.into())
    }
}

/// `main` and `unwrap` print this, so it is the sentence and not the structure.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_causes(self))
    }
}

/// What follows the name of a publish that could pair with these, which are those that the reader may see.
pub(crate) fn ambiguous(candidates: &[ArtifactId]) -> String {
    let ids: Vec<_> = candidates.iter().map(|id| format!("`{id}`")).collect();
    let named = if ids.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
    format!("could pair with several inputs{named}; say which it answers with `reply_to`")
}
