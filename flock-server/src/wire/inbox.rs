//! A question that waits for a person.

use flock_core::unstable::Access;
use flock_core::{InboxItem, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::artifact::Envelope;
use crate::python::time::Moment;

/// A question or a tool call that waits for a person.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Question {
    id: String,
    /// What is to be decided. A tool call has the type `flock.ToolCall`.
    subject: Envelope,
    /// The agent that asks.
    agent: String,
    run_id: String,
    correlation_id: String,
    answer_type: String,
    /// The JSON Schema of an answer's payload.
    answer_schema: Value,
    /// The names and labels of which a caller needs one to answer. If there are none, whoever sees it may.
    answerers: Vec<String>,
    /// Whether this caller may.
    may_answer: bool,
    /// When the run goes on without an answer. Null if it waits for good.
    deadline: Option<Moment>,
}

impl Question {
    pub(crate) async fn all(items: &[InboxItem], caller: &Access) -> Result<Vec<Self>> {
        let subjects = Vec::from_iter(items.iter().map(|item| item.subject().clone()));
        let subjects = Envelope::all(&subjects, caller).await?;
        Ok(items.iter().zip(subjects).map(|(item, subject)| Self::new(item, subject, caller)).collect())
    }

    pub(crate) fn new(item: &InboxItem, subject: Envelope, caller: &Access) -> Self {
        Self {
            id: item.id().to_string(),
            subject,
            agent: item.agent().to_owned(),
            run_id: item.run_id().to_string(),
            correlation_id: caller.cascade_name(item.correlation_id()),
            answer_type: item.answer_type().to_owned(),
            answer_schema: item.answer_schema(),
            answerers: item.answerers().to_vec(),
            may_answer: caller.may_answer(item),
            deadline: item.deadline().map(Moment),
        }
    }
}
