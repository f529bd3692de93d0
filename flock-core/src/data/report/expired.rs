//! Inputs that a gate accepted and then dropped without a run.

use std::fmt;
use std::sync::Arc;

use crate::base::clock::Time;
use crate::data::error::ambiguous;
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId};

/// Why a gate dropped an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExpiryReason {
    /// No partner came inside the `within` of a `join`, or for its `maybe(..)` inside the `deadline`.
    JoinWindow,
    /// More inputs waited than [`Retention`](crate::Retention) allows, or this one waited too long.
    Retention,
    /// The input is a publish that could have paired with [several inputs](Expired::candidates), and named none of
    /// them.
    Ambiguous,
    /// [`Retention`](crate::Retention) has dropped something that the gate's `all(..)` would have collected.
    Incomplete,
    /// The input is for a `maybe(..)` or a `first(..)`, and no firing of the gate is left to take it.
    Late,
    /// The input is of an inner workflow, which has ended without the rest of what the gate needs.
    Stuck,
}

/// An input that a gate dropped without a run.
#[derive(Clone)]
pub struct Expired {
    pub(crate) agent: Arc<str>,
    pub(crate) artifact: ArtifactId,
    pub(crate) type_name: &'static str,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) reason: ExpiryReason,
    pub(crate) candidates: Vec<ArtifactId>,
    pub(crate) at: Time,
}

impl Expired {
    pub(crate) fn new(
        agent: Arc<str>,
        artifact: &AnyArtifact,
        reason: ExpiryReason,
        candidates: Vec<ArtifactId>,
        at: Time,
    ) -> Self {
        let type_name = artifact.header().info.name;
        let lineage = artifact.header().lineage.clone();
        Self { agent, artifact: artifact.id().clone(), type_name, lineage, reason, candidates, at }
    }

    /// The agent whose gate held the input.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The cascade of the input.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.lineage.cascade
    }

    /// The input.
    pub fn artifact(&self) -> &ArtifactId {
        &self.artifact
    }

    /// Why it expired.
    pub fn reason(&self) -> ExpiryReason {
        self.reason
    }

    /// Up to ten of the inputs that an ambiguous publish could have paired with.
    pub fn candidates(&self) -> &[ArtifactId] {
        &self.candidates
    }
}

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.reason {
            ExpiryReason::JoinWindow => "no partner came inside the join's window",
            ExpiryReason::Retention => "it waited beyond what retention allows",
            ExpiryReason::Incomplete => "retention has dropped part of what its `all(..)` needs",
            ExpiryReason::Late => "no firing was left to take it",
            ExpiryReason::Stuck => "its workflow has ended without the rest of what the gate needs",
            ExpiryReason::Ambiguous => {
                let why = ambiguous(&self.candidates);
                return write!(f, "{} dropped {} {}, which {why}", self.agent, self.type_name, self.artifact);
            }
        };
        write!(f, "{} let {} {} expire: {cause}", self.agent, self.type_name, self.artifact)
    }
}

impl fmt::Debug for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (cascade {})", self.correlation_id())
    }
}
