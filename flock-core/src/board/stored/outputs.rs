//! The stored form of what comes out of a board: forced failures, the results of cancellations, and stalls.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::{AgentId, CancelEffects, ForcedFailure, GateId, Loss, Stall};
use crate::data::report::{TypeCounts, WaitReason};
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
            ForcedFailure::GateFault(message) => Self::Fault(message),
            ForcedFailure::Breaker { limit } => Self::Breaker { limit },
            ForcedFailure::Error(message) => Self::Error(message),
        }
    }
}

impl From<StoredForcedFailure> for ForcedFailure {
    fn from(forced_failure: StoredForcedFailure) -> Self {
        match forced_failure {
            StoredForcedFailure::Fault(message) => Self::GateFault(message),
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
    #[serde(rename = "obstacle")]
    reason: StoredWaitReason,
}

impl From<Stall<ArtifactId>> for StoredStall {
    fn from(Stall { agent, gate, cascade, artifacts, holds, reason }: Stall<ArtifactId>) -> Self {
        Self { agent, gate, cascade, artifacts: artifacts.into_vec(), holds: holds.into(), reason: reason.into() }
    }
}

impl From<StoredStall> for Stall<ArtifactId> {
    fn from(StoredStall { agent, gate, cascade, artifacts, holds, reason }: StoredStall) -> Self {
        Self { agent, gate, cascade, artifacts: artifacts.into(), holds: holds.into(), reason: reason.into() }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredWaitReason {
    Lacks { types: StoredCounts, in_another_cascade: bool },
    Unrelated,
    Uncollected(StoredCounts),
    Batch { groups: Option<usize>, size: Option<usize> },
    UpstreamWork,
    UpstreamQuestion(AgentId),
    UpstreamFailure(AgentId),
    Embargo(Time),
    Stranded(String),
    Optional { types: StoredCounts, deadline: Option<Time>, asking: Option<AgentId> },
    Answer,
}

impl From<WaitReason> for StoredWaitReason {
    fn from(reason: WaitReason) -> Self {
        match reason {
            WaitReason::Lacks { types, in_another_cascade } => Self::Lacks { types: types.into(), in_another_cascade },
            WaitReason::Unrelated => Self::Unrelated,
            WaitReason::Uncollected(types) => Self::Uncollected(types.into()),
            WaitReason::Batch { groups, size } => Self::Batch { groups, size },
            WaitReason::UpstreamWork => Self::UpstreamWork,
            WaitReason::UpstreamQuestion(agent) => Self::UpstreamQuestion(agent),
            WaitReason::UpstreamFailure(agent) => Self::UpstreamFailure(agent),
            WaitReason::Embargo(end) => Self::Embargo(end),
            WaitReason::Stranded(why) => Self::Stranded(why),
            WaitReason::Optional { types, deadline, asking } => {
                Self::Optional { types: types.into(), deadline, asking }
            }
            WaitReason::Answer => Self::Answer,
        }
    }
}

impl From<StoredWaitReason> for WaitReason {
    fn from(reason: StoredWaitReason) -> Self {
        match reason {
            StoredWaitReason::Lacks { types, in_another_cascade } => {
                Self::Lacks { types: types.into(), in_another_cascade }
            }
            StoredWaitReason::Unrelated => Self::Unrelated,
            StoredWaitReason::Uncollected(types) => Self::Uncollected(types.into()),
            StoredWaitReason::Batch { groups, size } => Self::Batch { groups, size },
            StoredWaitReason::UpstreamWork => Self::UpstreamWork,
            StoredWaitReason::UpstreamQuestion(agent) => Self::UpstreamQuestion(agent),
            StoredWaitReason::UpstreamFailure(agent) => Self::UpstreamFailure(agent),
            StoredWaitReason::Embargo(end) => Self::Embargo(end),
            StoredWaitReason::Stranded(why) => Self::Stranded(why),
            StoredWaitReason::Optional { types, deadline, asking } => {
                Self::Optional { types: types.into(), deadline, asking }
            }
            StoredWaitReason::Answer => Self::Answer,
        }
    }
}

/// Pairs of a type's name and a count.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct StoredCounts(Vec<(Cow<'static, str>, usize)>);

impl From<TypeCounts> for StoredCounts {
    fn from(counts: TypeCounts) -> Self {
        Self(counts.into_iter().map(|(name, count)| (name.into(), count)).collect())
    }
}

impl From<StoredCounts> for TypeCounts {
    fn from(StoredCounts(counts): StoredCounts) -> Self {
        counts.into_iter().map(|(name, count)| (TypeInfo::unparsed(&name).name, count)).collect()
    }
}

/// The cascade, the gate, and the publish.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredLoss(CorrelationId, GateId, Option<(u64, u64)>);

impl From<Loss> for StoredLoss {
    fn from(Loss { cascade, gate, publish }: Loss) -> Self {
        Self(cascade, gate, publish)
    }
}

impl From<StoredLoss> for Loss {
    fn from(StoredLoss(cascade, gate, publish): StoredLoss) -> Self {
        Self { cascade, gate, publish }
    }
}
