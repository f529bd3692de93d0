//! A question that waits for a person.

use flock_core::unstable::Access;
use flock_core::{AnyArtifact, InboxItem, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::artifact::{Envelope, KnownIds};
use super::preview::Detail;
use crate::python::time::Moment;

/// A question or a tool call that waits for a person.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Question {
    id: String,
    /// What is to be decided. A tool call has the type `flock.ToolCall`.
    subject: Envelope,
    /// The unsure decision about the subject that an answer replaces, if that is what this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Envelope>,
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
    asked_at: Moment,
    /// When the run goes on without an answer. Null if it waits for good.
    deadline: Option<Moment>,
    /// Its place in the inbox, for `after`.
    position: i64,
}

impl Question {
    pub(crate) async fn all(items: &[InboxItem], detail: Detail, caller: &Access) -> Result<Vec<Self>> {
        let shown = items.iter().flat_map(|item| [item.subject()].into_iter().chain(item.decision()));
        let parents = KnownIds::among(shown.flat_map(AnyArtifact::parents).cloned().collect(), caller).await?;
        Ok(items.iter().map(|item| Self::new(item, &parents, detail, caller)).collect())
    }

    fn new(item: &InboxItem, parents: &KnownIds, detail: Detail, caller: &Access) -> Self {
        let envelope = |artifact| Envelope::new(artifact, parents, detail, caller);
        Self {
            id: item.id().to_string(),
            subject: envelope(item.subject()),
            decision: item.decision().map(envelope),
            agent: item.agent().to_owned(),
            run_id: item.run_id().to_string(),
            correlation_id: caller.cascade_name(item.correlation_id()),
            answer_type: item.answer_type().to_owned(),
            answer_schema: item.answer_schema(),
            answerers: item.answerers().to_vec(),
            may_answer: caller.may_answer(item),
            asked_at: Moment(item.decision().unwrap_or(item.subject()).created_at()),
            deadline: item.deadline().map(Moment),
            position: item.position(),
        }
    }
}
