//! The stored form of the inputs and groups that wait at a gate.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choices::StoredChoosing;
use super::inputs::StoredGateMatch;
use super::runs::StoredSource;
use super::timers::{StoredBatchKey, StoredTimerKey};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::deferred_pairing::DeferredInput;
use crate::board::pairing::PoolScope;
use crate::board::waiting_inputs::{GroupKey, GroupState, HeldGroup, HeldInput, HeldKey, Location};
use crate::board::{AgentId, GateId, Input, Seq};
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredHeldInput<T> {
    input: StoredInput<T>,
    #[serde(rename = "place")]
    location: StoredLocation,
    timer: Option<StoredTimerKey>,
    #[serde(default)]
    watchers: Vec<GroupKey>,
}

#[derive(Serialize, Deserialize)]
struct StoredInput<T> {
    #[serde(rename = "token")]
    artifact: T,
    seq: Seq,
    #[serde(rename = "plain")]
    is_uncorrelated: bool,
    #[serde(rename = "verdict")]
    gate_match: StoredGateMatch,
}

impl<'a, T> From<&'a HeldInput<T>> for StoredHeldInput<&'a T> {
    fn from(HeldInput { input, location, timer, watchers }: &'a HeldInput<T>) -> Self {
        let Input { artifact, seq, is_uncorrelated, gate_match } = input;
        let input =
            StoredInput { artifact, seq: *seq, is_uncorrelated: *is_uncorrelated, gate_match: gate_match.into() };
        Self { input, location: location.into(), timer: *timer, watchers: watchers.clone() }
    }
}

impl<T> From<StoredHeldInput<T>> for HeldInput<T> {
    fn from(StoredHeldInput { input, location, timer, watchers }: StoredHeldInput<T>) -> Self {
        let StoredInput { artifact, seq, is_uncorrelated, gate_match } = input;
        let input = Input { artifact, seq, is_uncorrelated, gate_match: gate_match.into() };
        Self { input, location: location.into(), timer, watchers }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredLocation {
    Embargo { source: StoredSource, end: Time },
    Pool(StoredScope),
    Group(GroupKey),
    Collectable,
    Elsewhere,
    Choosing(GroupKey),
    Offered(StoredScope),
}

impl From<&Location> for StoredLocation {
    fn from(location: &Location) -> Self {
        match location {
            Location::Embargo { source, end } => Self::Embargo { source: source.into(), end: *end },
            Location::Pool(scope) => Self::Pool(scope.into()),
            Location::Group(group) => Self::Group(*group),
            Location::Collectable => Self::Collectable,
            Location::Elsewhere => Self::Elsewhere,
            Location::Choosing(group) => Self::Choosing(*group),
            Location::Offered(scope) => Self::Offered(scope.into()),
        }
    }
}

impl From<StoredLocation> for Location {
    fn from(location: StoredLocation) -> Self {
        match location {
            StoredLocation::Embargo { source, end } => Self::Embargo { source: source.into(), end },
            StoredLocation::Pool(scope) => Self::Pool(scope.into()),
            StoredLocation::Group(group) => Self::Group(group),
            StoredLocation::Collectable => Self::Collectable,
            StoredLocation::Elsewhere => Self::Elsewhere,
            StoredLocation::Choosing(group) => Self::Choosing(group),
            StoredLocation::Offered(scope) => Self::Offered(scope.into()),
        }
    }
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum StoredScope {
    Cascade(CorrelationId),
    Key(Box<[u8]>),
    Within(CorrelationId, Box<[u8]>),
    Shared,
}

impl From<&PoolScope> for StoredScope {
    fn from(scope: &PoolScope) -> Self {
        match scope {
            PoolScope::Cascade(cascade) => Self::Cascade(cascade.clone()),
            PoolScope::Key(JoinKey(key)) => Self::Key(key.clone()),
            PoolScope::Within(within) => {
                let (cascade, JoinKey(key)) = &**within;
                Self::Within(cascade.clone(), key.clone())
            }
            PoolScope::Shared => Self::Shared,
        }
    }
}

impl From<StoredScope> for PoolScope {
    fn from(scope: StoredScope) -> Self {
        match scope {
            StoredScope::Cascade(cascade) => Self::Cascade(cascade),
            StoredScope::Key(key) => Self::Key(JoinKey(key)),
            StoredScope::Within(cascade, key) => Self::Within(Box::new((cascade, JoinKey(key)))),
            StoredScope::Shared => Self::Shared,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredHeldGroup {
    #[serde(rename = "members")]
    inputs: Vec<HeldKey>,
    gate: GateId,
    tenant: Option<Arc<str>>,
    state: StoredGroupState,
    #[serde(default)]
    #[serde(rename = "asking")]
    watched_gate: Option<GateId>,
}

impl From<&HeldGroup> for StoredHeldGroup {
    fn from(HeldGroup { inputs, gate, tenant, state, watched_gate }: &HeldGroup) -> Self {
        Self {
            inputs: inputs.to_vec(),
            gate: *gate,
            tenant: tenant.clone(),
            state: state.into(),
            watched_gate: *watched_gate,
        }
    }
}

impl From<StoredHeldGroup> for HeldGroup {
    fn from(StoredHeldGroup { inputs, gate, tenant, state, watched_gate }: StoredHeldGroup) -> Self {
        Self { inputs: inputs.into(), gate, tenant, state: state.into(), watched_gate }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredGroupState {
    Batched(StoredBatchKey, Seq),
    Armed {
        #[serde(rename = "trail")]
        lineage: Arc<Lineage>,
        source: StoredSource,
    },
    Blocked {
        agent: AgentId,
        #[serde(rename = "trail")]
        lineage: Arc<Lineage>,
        source: StoredSource,
    },
    Choosing(StoredChoosing),
}

impl From<&GroupState> for StoredGroupState {
    fn from(state: &GroupState) -> Self {
        match state {
            GroupState::Batched(batch, seq) => Self::Batched(batch.clone(), *seq),
            GroupState::Choosing(state) => Self::Choosing(state.into()),
            GroupState::Armed { lineage, source } => Self::Armed { lineage: lineage.clone(), source: source.into() },
            GroupState::Blocked { agent, lineage, source } => {
                Self::Blocked { agent: *agent, lineage: lineage.clone(), source: source.into() }
            }
        }
    }
}

impl From<StoredGroupState> for GroupState {
    fn from(state: StoredGroupState) -> Self {
        match state {
            StoredGroupState::Batched(batch, seq) => Self::Batched(batch, seq),
            StoredGroupState::Choosing(state) => Self::Choosing(state.into()),
            StoredGroupState::Armed { lineage, source } => Self::Armed { lineage, source: source.into() },
            StoredGroupState::Blocked { agent, lineage, source } => {
                Self::Blocked { agent, lineage, source: source.into() }
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredDeferredInput {
    key: HeldKey,
    source: Option<(StoredSource, Arc<Lineage>)>,
}

impl From<&DeferredInput> for StoredDeferredInput {
    fn from(DeferredInput { key, source }: &DeferredInput) -> Self {
        Self { key: *key, source: source.as_ref().map(|(source, lineage)| (source.into(), lineage.clone())) }
    }
}

impl From<StoredDeferredInput> for DeferredInput {
    fn from(StoredDeferredInput { key, source }: StoredDeferredInput) -> Self {
        Self { key, source: source.map(|(source, lineage)| (source.into(), lineage)) }
    }
}
