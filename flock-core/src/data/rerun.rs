//! What the artifacts of a rerun say of their originals. The JSON of these types is part of the stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::artifact::Metadata;
use crate::data::types::versions::StoredJson;
use crate::{AnyArtifact, ArtifactId, CorrelationId};

/// In the header of an artifact that stands for one of the cascade that is run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CopyOf {
    pub(crate) original: ArtifactId,
    /// Whether it has another value than the original. What follows from it then runs anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_replaced: bool,
    /// Set in the first artifact of a rerun, so that any process can go on with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) plan: Option<Arc<RerunPlan>>,
}

/// What the caller of `rerun` has asked for.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RerunRequest {
    pub(crate) of: CorrelationId,
    pub(crate) from: Vec<String>,
    pub(crate) replacements: Vec<Replacement>,
}

/// A value that takes the place of an artifact's.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replacement {
    pub(crate) artifact: ArtifactId,
    pub(crate) version: u32,
    pub(crate) value: StoredJson,
}

/// A request, with what was worked out as the rerun began.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RerunPlan {
    pub(crate) request: RerunRequest,
    /// How many artifacts and runs the original had. What it gets later has no part in the rerun.
    pub(crate) artifacts: usize,
    pub(crate) runs: usize,
    pub(crate) publishes: Vec<PlannedPublish>,
    /// The publishes that answered something which is made anew.
    pub(crate) left_out: Vec<ArtifactId>,
    /// The types that a gate lacks until those are given anew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) awaited_types: Vec<String>,
}

/// A publish of the original, or a person's decision, that the rerun repeats.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedPublish {
    pub(crate) original: ArtifactId,
    /// What it answered. It is repeated only if all of these have been reused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<ArtifactId>,
    /// `None` if it comes together with the publish before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pause: Option<Pause>,
}

/// A publish waits until the rerun has no run queued or executing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub(crate) begins_turn: bool,
    /// Whether it waits for deadlines and the timeouts of batches too.
    pub(crate) follows_timer: bool,
    /// How many questions and unsure decisions the original had open. With more, it waits for their answers.
    pub(crate) open_questions: usize,
    /// How many earlier publishes were used and are left out. It waits for as many new ones, while a gate lacks one.
    #[serde(default)]
    pub(crate) sign_offs: usize,
}

impl RerunRequest {
    pub(crate) fn runs_anew(&self, agent: &str) -> bool {
        (self.from.is_empty() && self.replacements.is_empty()) || self.from.iter().any(|from| from == agent)
    }
}

impl AnyArtifact {
    pub(crate) fn copy_of(&self) -> Option<&CopyOf> {
        self.header().metadata.as_ref()?.copy_of.as_deref()
    }

    /// The metadata for the artifact that stands for this one in a rerun.
    pub(crate) fn metadata_for_copy(&self, is_replaced: bool, plan: Option<Arc<RerunPlan>>) -> Metadata {
        let copy_of = Some(Arc::new(CopyOf { original: self.id().clone(), is_replaced, plan }));
        // Similarities are measured again, for the gates as they are now.
        Metadata { copy_of, similarities: Vec::new(), span_context: None, ..self.metadata() }
    }
}
