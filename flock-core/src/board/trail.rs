//! What the gate rules need to know of an artifact's descent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::breaker::Lap;
use super::lineage::Marks;
use super::{GateId, Members, Plan};
use crate::CorrelationId;

/// Shared by an artifact and its descendants until a fan-out, a merge or a cycle changes it. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trail {
    pub(crate) cascade: CorrelationId,
    /// What format 1 has in the place of `members`. It stops only when all of these and its own are cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) others: Option<Arc<[CorrelationId]>>,
    /// `None` if it belongs to its own cascade alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) members: Option<Arc<Members>>,
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    pub(super) marks: Marks,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lap: Option<Arc<Lap>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) after_error: bool,
    /// Whose request the cascade is, in an application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) principal: Option<Arc<String>>,
}

impl Trail {
    pub(crate) fn new(cascade: CorrelationId) -> Self {
        Self {
            cascade,
            others: None,
            members: None,
            marks: Marks::default(),
            lap: None,
            after_error: false,
            principal: None,
        }
    }

    pub(crate) fn of_error(&self) -> Self {
        Self { after_error: true, ..self.clone() }
    }

    /// The trail of a run at `gate`, or of one group of its batch. `paired` is in declared order, and not empty.
    ///
    /// It has the marks of the first input.
    pub(super) fn merge(plan: &Plan, gate: GateId, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let first = paired[0];
        let adds_nothing = |trail: &&Arc<Self>| trail.has_cascades_of(first) && !trail.after_error;
        if paired.iter().all(|trail| *trail == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let mut merged = Self::clone(first);
        merged.merge_cascades(plan, gate, paired, collected);
        merged.after_error = paired.iter().chain(collected).any(|trail| trail.after_error);
        Arc::new(merged)
    }
}
