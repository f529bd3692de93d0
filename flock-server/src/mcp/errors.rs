//! The tool errors. A model reads them, so they never have the text of an agent's error, nor of the store's.

use flock_core::unstable::Access;
use flock_core::{CorrelationId, Error, FailureKind, InboxItem, Waiting};
use rmcp::model::{CallToolResult, ContentBlock};

use crate::refusal::shortened;

/// How many questions an error names.
const MAX_QUESTIONS: usize = 10;

fn tool_error(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(shortened(message))])
}

/// For an input that was not taken.
pub(super) fn of_refusal(error: &Error) -> CallToolResult {
    tool_error(match error {
        Error::Invalid(_)
        | Error::InvalidArgument(_)
        | Error::TooLarge { .. }
        | Error::Refused(_)
        | Error::Forbidden(_)
        | Error::ReadOnly => error.to_string(),
        Error::AtCapacity => "the flock's queue is full; try again later".to_owned(),
        _ => of_flock(error),
    })
}

/// For a call that has begun.
pub(super) async fn of_call(error: &Error, cascade: &CorrelationId, caller: &Access) -> CallToolResult {
    let cause = match error {
        Error::RunsFailed(_) => failed_run(cascade, caller).await.unwrap_or_else(|| "a run failed".to_owned()),
        Error::Stuck(waiting) => stuck_gate(waiting, caller).await.unwrap_or_else(|| "an agent lacks an input".into()),
        Error::Withheld(_) => "something was withheld from the agents that needed it".to_owned(),
        Error::Expired(_) => "an input expired before its agent could run".to_owned(),
        Error::Cancelled(_) => "the call was cancelled".to_owned(),
        _ => of_flock(error),
    };
    tool_error(format!("{cause} (cascade {})", caller.cascade_name(cascade)))
}

/// For a call that goes on without its client.
pub(super) fn of_waiting(questions: &[InboxItem], cascade: &CorrelationId, caller: &Access) -> CallToolResult {
    let mut lines = vec![format!(
        "the call waits for a person, and goes on once they answer in the flock's inbox; do not repeat it, since that \
         would begin another (cascade {})",
        caller.cascade_name(cascade)
    )];
    for question in questions.iter().take(MAX_QUESTIONS) {
        let asked = match question.answerers() {
            [] => String::new(),
            answerers => format!(" {}", answerers.join(" or ")),
        };
        let subject = question.subject().type_name();
        lines.push(format!("{} asks{asked} about a {subject} (question {})", question.agent(), question.id()));
    }
    tool_error(lines.join("\n"))
}

fn of_flock(error: &Error) -> String {
    if matches!(error, Error::ShutDown) {
        return error.to_string();
    }
    flock_core::unstable::trace::warn_operator(&format!("an MCP call failed: {error}"));
    "the flock or its store has failed; its log says how".to_owned()
}

/// The first failure that the caller may know of.
async fn failed_run(cascade: &CorrelationId, caller: &Access) -> Option<String> {
    let status = caller.status(cascade.clone()).await.ok()?;
    let failure = status.failures().first()?;
    let why = match failure.kind() {
        FailureKind::Timeout => ": it took too long",
        FailureKind::Budget => ": a budget is used up",
        FailureKind::Refused => ": its run was refused",
        _ => "",
    };
    Some(format!("{} failed{why}", failure.agent()))
}

/// The first gate that lacks something, and holds an input that the caller may see.
async fn stuck_gate(gates: &[Waiting], caller: &Access) -> Option<String> {
    for gate in gates.iter().filter(|gate| !gate.lacks().is_empty()) {
        if caller.artifact(gate.artifacts().first()?.clone()).await.is_ok() {
            let lacking: Vec<_> = gate.lacks().iter().map(|(type_name, _)| *type_name).collect();
            return Some(format!("{} cannot run, because it lacks {}", gate.agent(), lacking.join(" and ")));
        }
    }
    None
}
