//! What can go wrong in a call to a flock.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::causes::{BoxError, with_causes};
use crate::data::report::item_lines;
use crate::{
    ArtifactId, BudgetExceeded, CorrelationId, Expired, Failure, RunsFailed, ValidationError, Waiting, Withheld,
};

/// A result whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a call to a flock.
///
/// Its message is complete in itself. [`source`](std::error::Error::source) gives its cause to downcast, such as an
/// agent's own error.
///
/// An agent's own error does not end the flock. It fails one run, and reaches you as a [`Failure`] in [`RunsFailed`],
/// and other agents as a [`WorkflowError`](crate::WorkflowError).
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
    /// A publish named an id or a cascade that belongs to another type or tenant.
    #[error("{0}")]
    IdTaken(String),
    /// An argument is not what the call takes, such as a topic pattern, a state key or the inputs of an `invoke`.
    #[error("{0}")]
    InvalidArgument(String),
    /// A value is over its limit.
    #[error("{what} may have {max_bytes} bytes, and this has more")]
    #[non_exhaustive]
    TooLarge {
        /// Such as "an image".
        what: String,
        /// The limit.
        max_bytes: usize,
    },
    /// The flock, a server or a webhook lacks a setting, such as an engine or a price, or has a wrong one.
    #[error("{0}")]
    Misconfigured(String),
    /// This flock or this format cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// A file cannot be read or written, or does not hold what it should.
    #[error("cannot {action} {}: {source}", .path.display())]
    File {
        /// What was to be done, such as "read" or "write the recording".
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The cause. It is an [`io::Error`](std::io::Error) if the operating system refused.
        source: BoxError,
    },
    /// A publish would have gone to another tenant, or into a cascade that its caller may not join.
    #[error("{0}")]
    Forbidden(String),
    /// A publish has no `reply_to`, and a gate holds several inputs that it could pair with.
    #[error("at {agent}, this {type_name} {}", ambiguous(.candidates))]
    #[non_exhaustive]
    Ambiguous {
        /// The agent whose gate holds the inputs.
        agent: String,
        /// The type of the publish.
        type_name: &'static str,
        /// Up to ten of the inputs, oldest first.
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
        #[source]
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
    /// A call has left these inputs at gates, which only another publish could move.
    #[error("the call is stuck: {}", sentences(.0))]
    Stuck(Vec<Waiting>),
    /// A call has made these artifacts, whose consumers may not see them.
    #[error("the call could not go on: {}", sentences(.0))]
    Withheld(Vec<Withheld>),
    /// Gates have dropped these inputs of a call.
    #[error("the call could not go on: {}", sentences(.0))]
    Expired(Vec<Expired>),
    /// A call has ended with none of an output that its caller needs, or with several where the caller takes one.
    #[error("{}", output_count(.type_name, *.found))]
    #[non_exhaustive]
    OutputCount {
        /// The type of the output.
        type_name: &'static str,
        /// How many the call has made.
        found: usize,
    },
    /// An engine asked for an input that the run does not have.
    #[error("{agent} has no input of type {type_name}")]
    #[non_exhaustive]
    MissingInput {
        /// The agent that ran.
        agent: String,
        /// The type that was asked for.
        type_name: &'static str,
    },
    /// A stored artifact is not a valid value of the current version of its type.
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
    /// Stored work does not fit the flock's types, gates or schedules as they are now.
    #[error("{0}")]
    Incompatible(String),
    /// [`retry`](crate::Flock::retry) cannot start this run again.
    #[error("cannot retry this run of {agent}: {reason}")]
    #[non_exhaustive]
    NotRetryable {
        /// The agent that failed.
        agent: String,
        /// Such as "it is running".
        reason: String,
    },
    /// [`rerun`](crate::Flock::rerun) cannot run this cascade again, or not in this way.
    #[error("cannot rerun the cascade `{cascade}`: {reason}")]
    #[non_exhaustive]
    NotRerunnable {
        /// The cascade that was to run again.
        cascade: CorrelationId,
        /// Such as "a schedule has begun it".
        reason: String,
    },
    /// A run asked for the answer to a question, and its gate has not waited for one.
    #[error("this run of {agent} has no answer to {question}: wait for one with `when(..)`")]
    #[non_exhaustive]
    NoDecision {
        /// The agent that ran.
        agent: String,
        /// The name of the question.
        question: &'static str,
    },
    /// A value in a cascade's state is not of the type that was asked for.
    #[error("the value of {key:?} is not a `{type_name}`: {source}")]
    #[non_exhaustive]
    StateMismatch {
        /// The key of the value.
        key: String,
        /// The type that was asked for.
        type_name: &'static str,
        /// What does not fit.
        source: serde_json::Error,
    },
    /// A `Ctx` was used to set state after its attempt had ended.
    #[error("cannot set {key:?}, because no attempt of the run is under way")]
    #[non_exhaustive]
    AttemptEnded {
        /// The key of the value.
        key: String,
    },
    /// No agent has this name.
    #[error("this flock has no agent named `{}`{}", .0, snake_case_hint(.0))]
    UnknownAgent(String),
    /// No artifact has this id.
    #[error("the blackboard has no artifact with the id `{0}`")]
    UnknownArtifact(ArtifactId),
    /// No question has this id.
    #[error("the inbox has no question with the id `{0}`")]
    UnknownQuestion(ArtifactId),
    /// The question takes no answer any more.
    #[error("the question `{id}` {}", if *.is_answered { "has been answered already" } else { "has expired or was withdrawn" })]
    #[non_exhaustive]
    QuestionClosed {
        /// The question.
        id: ArtifactId,
        /// Whether another answer has counted.
        is_answered: bool,
    },
    /// No cascade has this id.
    #[error("the blackboard has no cascade with the id `{0}`")]
    UnknownCascade(CorrelationId),
    /// The cascade was cancelled, and takes no more artifacts. For a call, it may be a partner that was cancelled.
    #[error("the cascade `{0}` was cancelled; publish with another correlation id")]
    Cancelled(CorrelationId),
    /// The condition of `run_until` did not come true in time.
    #[error("the condition was not met within {0:?}")]
    TimedOut(Duration),
    /// An application has reached its limit on requests.
    #[error("the application is at capacity; try again later")]
    AtCapacity,
    /// The flock is a [`reader`](crate::Flock::reader), and writes nothing.
    #[error("this flock only reads its store")]
    ReadOnly,
    /// The flock has shut down.
    #[error("the flock has shut down")]
    ShutDown,
    /// The flock has stopped by itself, for this reason. A new flock on the same store resumes its work.
    #[error("the flock has halted, because {0}")]
    Halted(String),
    /// An inner workflow has ended without a result.
    #[error("the workflow {workflow} has no result: {cause}")]
    #[non_exhaustive]
    InnerWorkflow {
        /// Its name.
        workflow: &'static str,
        /// What [`Flock::call`](crate::Flock::call) would have given, as far as the caller may see that.
        #[source]
        cause: Box<Self>,
    },
    /// The store failed.
    #[error("the store failed: {0}")]
    Store(#[source] BoxError),
    /// Any other error.
    #[error(transparent)]
    Other(#[from] BoxError),
}

impl Error {
    pub(crate) fn not_rerunnable(cascade: &CorrelationId, reason: impl Into<String>) -> Self {
        Self::NotRerunnable { cascade: cascade.clone(), reason: reason.into() }
    }
}

fn sentences<T: fmt::Display>(items: &[T]) -> String {
    Vec::from_iter(item_lines(items, "like these")).join("; ")
}

fn output_count(type_name: &str, found: usize) -> String {
    match found {
        0 => format!("the call gave no {type_name}; ask for an `Option<{type_name}>` if there may be none"),
        _ => format!("the call gave {found} of {type_name}; ask for a `Vec<{type_name}>` if there may be several"),
    }
}

fn snake_case_hint(name: &str) -> &'static str {
    if name.contains(char::is_uppercase) { "; a struct goes by its name in snake case" } else { "" }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Other(error.into())
    }
}

/// `main` and `unwrap` print an error with `Debug`, so this writes the message and not the variant's fields.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_causes(self))
    }
}

/// The end of the message about a publish that could pair with several inputs. Pass only the `candidates` that the
/// reader may see.
pub(crate) fn ambiguous(candidates: &[ArtifactId]) -> String {
    let ids: Vec<_> = candidates.iter().map(|id| format!("`{id}`")).collect();
    let named = if ids.is_empty() { String::new() } else { format!(" ({})", ids.join(", ")) };
    format!("could pair with several inputs{named}; say which it answers with `reply_to`")
}
