//! The questions that a caller may see and answer. A hidden one looks as if it had never been asked.

use super::Access;
use crate::data::decision::choices_of;
use crate::data::types::{TypeInfo, Value};
use crate::runtime::Caller;
use crate::{AnyArtifact, ArtifactId, Inbox, InboxItem, Result};

impl Access {
    /// The open questions that the caller may see.
    pub fn inbox(&self) -> Inbox<'_> {
        self.flock.inbox_for(self.reader.as_ref())
    }

    /// The open question of this id. The error says whether it is closed, or unknown to the caller.
    pub async fn question(&self, id: ArtifactId) -> Result<InboxItem> {
        if let Some(item) = self.inbox().id(&id).await?.pop() {
            return Ok(item);
        }
        self.flock.question_to_answer(&id, self.reader.as_ref()).await
    }

    /// Whether the artifact may have opened or closed a question.
    pub fn concerns_inbox(artifact: &AnyArtifact) -> bool {
        artifact.is_question_or_answer() || Self::is_decision(artifact)
    }

    /// What a decision of this type can come to, other than unsure. Any other type has no choices.
    pub fn choices_of(info: &TypeInfo) -> Vec<&'static str> {
        info.question.map(choices_of).unwrap_or_default()
    }

    /// Whether the artifact is a decision whose question this flock knows.
    pub fn is_decision(artifact: &AnyArtifact) -> bool {
        artifact.header().info.question.is_some()
    }

    /// Whether the caller is among the answerers of a question that it sees.
    pub fn may_answer(&self, item: &InboxItem) -> bool {
        self.reader.as_ref().is_none_or(|reader| item.may_be_answered_by(reader))
    }

    /// Answers a question with JSON text, and records `by` as who did.
    pub async fn answer(&self, id: ArtifactId, payload: &str, by: Option<&str>) -> Result<AnyArtifact> {
        self.answer_as(self.flock.caller(), id, payload, by).await
    }

    /// Like [`answer`](Self::answer), but also while the flock shuts down.
    pub async fn answer_while_closing(&self, id: ArtifactId, payload: &str, by: Option<&str>) -> Result<AnyArtifact> {
        self.answer_as(Caller::Component, id, payload, by).await
    }

    async fn answer_as(&self, caller: Caller, id: ArtifactId, payload: &str, by: Option<&str>) -> Result<AnyArtifact> {
        let item = self.flock.question_to_answer(&id, self.reader.as_ref()).await?;
        let read = |info: &'static TypeInfo| Ok(Value { info, payload: info.read_text(payload)? });
        self.flock.commit_answer(item, caller, by.map(str::to_owned), read).await
    }
}
