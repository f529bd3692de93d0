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
