//! The stored form of what comes out of a board: forced failures, the results of cancellations, and stalls.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::{AgentId, CancelEffects, ForcedFailure, GateId, Stall};
use crate::data::report::{Counts, Obstacle};
use crate::data::types::TypeInfo;
use crate::{ArtifactId, CorrelationId};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum StoredForcedFailure {
    Fault(Box<str>),
    Breaker { limit: u32 },
    Error(Box<str>),
}

impl From<ForcedFailure> for StoredForcedFailure {
    fn from(forced_failure: ForcedFailure) -> Self {
        match forced_failure {
            ForcedFailure::Fault(message) => Self::Fault(message),
            ForcedFailure::Breaker { limit } => Self::Breaker { limit },
            ForcedFailure::Error(message) => Self::Error(message),
        }
    }
}

impl From<StoredForcedFailure> for ForcedFailure {
    fn from(forced_failure: StoredForcedFailure) -> Self {
        match forced_failure {
            StoredForcedFailure::Fault(message) => Self::Fault(message),
            StoredForcedFailure::Breaker { limit } => Self::Breaker { limit },
            StoredForcedFailure::Error(message) => Self::Error(message),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredCancelEffects {
    cause: CorrelationId,
    cancelled: BTreeSet<CorrelationId>,
    stopped: BTreeSet<CorrelationId>,
}

impl From<CancelEffects> for StoredCancelEffects {
    fn from(CancelEffects { cause, cancelled, stopped }: CancelEffects) -> Self {
        Self { cause, cancelled, stopped }
    }
}

impl From<StoredCancelEffects> for CancelEffects {
    fn from(StoredCancelEffects { cause, cancelled, stopped }: StoredCancelEffects) -> Self {
        Self { cause, cancelled, stopped }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredStall {
    agent: AgentId,
    gate: GateId,
    cascade: CorrelationId,
    #[serde(rename = "tokens")]
    artifacts: Vec<ArtifactId>,
    holds: StoredCounts,
    obstacle: StoredObstacle,
}

impl From<Stall<ArtifactId>> for StoredStall {
    fn from(Stall { agent, gate, cascade, artifacts, holds, obstacle }: Stall<ArtifactId>) -> Self {
        Self { agent, gate, cascade, artifacts: artifacts.into_vec(), holds: holds.into(), obstacle: obstacle.into() }
    }
}

impl From<StoredStall> for Stall<ArtifactId> {
    fn from(StoredStall { agent, gate, cascade, artifacts, holds, obstacle }: StoredStall) -> Self {
        Self { agent, gate, cascade, artifacts: artifacts.into(), holds: holds.into(), obstacle: obstacle.into() }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredObstacle {
    Lacks { types: StoredCounts, in_another_cascade: bool },
    Unrelated,
    Uncollected(StoredCounts),
    Batch { groups: Option<usize>, size: Option<usize> },
    UpstreamWork,
    UpstreamQuestion(AgentId),
    UpstreamFailure(AgentId),
    Embargo(Time),
    Stranded(String),
}

impl From<Obstacle> for StoredObstacle {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Lacks { types, in_another_cascade } => Self::Lacks { types: types.into(), in_another_cascade },
            Obstacle::Unrelated => Self::Unrelated,
            Obstacle::Uncollected(types) => Self::Uncollected(types.into()),
            Obstacle::Batch { groups, size } => Self::Batch { groups, size },
            Obstacle::UpstreamWork => Self::UpstreamWork,
            Obstacle::UpstreamQuestion(agent) => Self::UpstreamQuestion(agent),
            Obstacle::UpstreamFailure(agent) => Self::UpstreamFailure(agent),
            Obstacle::Embargo(end) => Self::Embargo(end),
            Obstacle::Stranded(why) => Self::Stranded(why),
        }
    }
}

impl From<StoredObstacle> for Obstacle {
    fn from(obstacle: StoredObstacle) -> Self {
        match obstacle {
            StoredObstacle::Lacks { types, in_another_cascade } => {
                Self::Lacks { types: types.into(), in_another_cascade }
            }
            StoredObstacle::Unrelated => Self::Unrelated,
            StoredObstacle::Uncollected(types) => Self::Uncollected(types.into()),
            StoredObstacle::Batch { groups, size } => Self::Batch { groups, size },
            StoredObstacle::UpstreamWork => Self::UpstreamWork,
            StoredObstacle::UpstreamQuestion(agent) => Self::UpstreamQuestion(agent),
            StoredObstacle::UpstreamFailure(agent) => Self::UpstreamFailure(agent),
            StoredObstacle::Embargo(end) => Self::Embargo(end),
            StoredObstacle::Stranded(why) => Self::Stranded(why),
        }
    }
}

/// Pairs of a type's name and a count.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct StoredCounts(Vec<(Cow<'static, str>, usize)>);

impl From<Counts> for StoredCounts {
    fn from(counts: Counts) -> Self {
        Self(counts.into_iter().map(|(name, count)| (name.into(), count)).collect())
    }
}

impl From<StoredCounts> for Counts {
    fn from(StoredCounts(counts): StoredCounts) -> Self {
        counts.into_iter().map(|(name, count)| (TypeInfo::unparsed(&name).name, count)).collect()
    }
}
