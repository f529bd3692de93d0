//! What the gate rules need to know of an artifact's descent.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::breaker::Lap;
use super::marks::{Mark, read_marks, union, write_marks};
use crate::CorrelationId;

/// Shared by an artifact and its descendants until a fan-out, a merge or a cycle changes it. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trail {
    pub(crate) cascade: CorrelationId,
    /// The further cascades that it counts towards, after a run on inputs of several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) others: Option<Arc<[CorrelationId]>>,
    /// Outermost fan-out first.
    #[serde(
        default,
        skip_serializing_if = "SmallVec::is_empty",
        serialize_with = "write_marks",
        deserialize_with = "read_marks"
    )]
    pub(super) marks: SmallVec<[Mark; 1]>,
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
        Self { cascade, others: None, marks: SmallVec::new(), lap: None, after_error: false, principal: None }
    }

    pub(crate) fn of_error(&self) -> Self {
        Self { after_error: true, ..self.clone() }
    }

    pub(crate) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade).chain(self.others.as_deref().unwrap_or_default())
    }

    /// The trail of a run. What `all` collected adds no marks: the run stands above that fan-out.
    pub(super) fn merge(first: &Arc<Self>, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let adds_nothing = |trail: &&Arc<Self>| trail.others.is_none() && !trail.after_error;
        if paired.iter().all(|trail| *trail == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let all = || paired.iter().chain(collected);
        let mut seen = HashSet::from_iter([&first.cascade]);
        let others: Vec<_> = all().flat_map(|trail| trail.cascades()).filter(|id| seen.insert(id)).cloned().collect();
        Arc::new(Self {
            cascade: first.cascade.clone(),
            others: (!others.is_empty()).then(|| others.into()),
            marks: union(paired.iter().filter(|trail| trail.cascade == first.cascade).flat_map(|trail| &trail.marks)),
            lap: first.lap.clone(),
            after_error: all().any(|trail| trail.after_error),
            principal: first.principal.clone(),
        })
    }
}
