//! How the inbox is read from a driver.

use std::sync::Arc;

use crate::base::clock::Time;
use crate::data::report::WaitReason;
use crate::data::types::TypeInfo;
use crate::store::durable::journal::OpenQuestion;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Waiting};

/// Selects open questions, which come oldest first.
#[derive(Clone, Default)]
pub(crate) struct QuestionFilter {
    pub(crate) id: Option<ArtifactId>,
    pub(crate) cascade: Option<CorrelationId>,
    /// The exclusive lower bound of [`OpenQuestion::position`].
    pub(crate) after: Option<i64>,
    pub(crate) limit: Option<usize>,
    /// Whether to list unsure decisions too, for which no run waits.
    pub(crate) with_unsure: bool,
}

impl QuestionFilter {
    /// Sorts what several indexes have given, and applies the bounds to that.
    pub(crate) fn page_of(&self, mut questions: Vec<FoundQuestion>) -> Vec<FoundQuestion> {
        questions.retain(|FoundQuestion { question, .. }| {
            self.after.is_none_or(|after| question.position > after) && (self.with_unsure || question.is_awaited())
        });
        questions.sort_by_key(|found| found.question.position);
        questions.dedup_by_key(|found| found.question.position);
        questions.truncate(self.limit.unwrap_or(usize::MAX));
        questions
    }
}

/// An open question, with its artifact if the driver has that in memory.
#[derive(Clone)]
pub(crate) struct FoundQuestion {
    pub(crate) question: Arc<OpenQuestion>,
    pub(crate) artifact: Option<AnyArtifact>,
}

/// What a report says of the run that waits for this question.
pub(crate) fn waiting_for(question: &OpenQuestion) -> Waiting {
    Waiting {
        agent: question.agent.as_str().into(),
        correlation_id: question.lineage.cascade.clone(),
        artifacts: question.inputs.iter().cloned().collect(),
        holds: [(TypeInfo::unparsed(&question.question_type).name, 1)].into(),
        reason: WaitReason::Answer,
        upstream: None,
        now: Time::default(),
    }
}
