//! The stored form of the inputs and groups that wait at a gate.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::inputs::StoredGateMatch;
use super::runs::StoredSource;
use super::timers::{StoredBatchKey, StoredTimerKey};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::pairing::Scope;
use crate::board::undecided::Undecided;
use crate::board::waiting_inputs::{Group, GroupKey, GroupState, Held, HeldKey, Location};
use crate::board::{AgentId, GateId, Input, Seq};
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredHeld<T> {
    input: StoredInput<T>,
    place: StoredPlace,
    timer: Option<StoredTimerKey>,
    #[serde(default)]
    watchers: Vec<GroupKey>,
}

#[derive(Serialize, Deserialize)]
struct StoredInput<T> {
    #[serde(rename = "token")]
    artifact: T,
    seq: Seq,
    plain: bool,
    #[serde(rename = "verdict")]
    gate_match: StoredGateMatch,
}

impl<'a, T> From<&'a Held<T>> for StoredHeld<&'a T> {
    fn from(Held { input, place, timer, watchers }: &'a Held<T>) -> Self {
        let Input { artifact, seq, plain, gate_match } = input;
        let input = StoredInput { artifact, seq: *seq, plain: *plain, gate_match: gate_match.into() };
        Self { input, place: place.into(), timer: *timer, watchers: watchers.clone() }
    }
}

impl<T> From<StoredHeld<T>> for Held<T> {
    fn from(StoredHeld { input, place, timer, watchers }: StoredHeld<T>) -> Self {
        let StoredInput { artifact, seq, plain, gate_match } = input;
        let input = Input { artifact, seq, plain, gate_match: gate_match.into() };
        Self { input, place: place.into(), timer, watchers }
    }
}

#[derive(Serialize, Deserialize)]
enum StoredPlace {
    Embargo { source: StoredSource, end: Time },
    Pool(StoredScope),
    Group(GroupKey),
    Collectable,
    Elsewhere,
}

impl From<&Location> for StoredPlace {
    fn from(place: &Location) -> Self {
        match place {
            Location::Embargo { source, end } => Self::Embargo { source: source.into(), end: *end },
            Location::Pool(scope) => Self::Pool(scope.into()),
            Location::Group(group) => Self::Group(*group),
            Location::Collectable => Self::Collectable,
            Location::Elsewhere => Self::Elsewhere,
        }
    }
}

impl From<StoredPlace> for Location {
    fn from(place: StoredPlace) -> Self {
        match place {
            StoredPlace::Embargo { source, end } => Self::Embargo { source: source.into(), end },
            StoredPlace::Pool(scope) => Self::Pool(scope.into()),
            StoredPlace::Group(group) => Self::Group(group),
            StoredPlace::Collectable => Self::Collectable,
            StoredPlace::Elsewhere => Self::Elsewhere,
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

impl From<&Scope> for StoredScope {
    fn from(scope: &Scope) -> Self {
        match scope {
            Scope::Cascade(cascade) => Self::Cascade(cascade.clone()),
            Scope::Key(JoinKey(key)) => Self::Key(key.clone()),
            Scope::Within(within) => {
                let (cascade, JoinKey(key)) = &**within;
                Self::Within(cascade.clone(), key.clone())
            }
            Scope::Shared => Self::Shared,
        }
    }
}

impl From<StoredScope> for Scope {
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
pub(super) struct StoredGroup {
    members: Vec<HeldKey>,
    gate: GateId,
    tenant: Option<Arc<str>>,
    state: StoredGroupState,
    #[serde(default)]
    asking: Option<GateId>,
}

impl From<&Group> for StoredGroup {
    fn from(Group { members, gate, tenant, state, asking }: &Group) -> Self {
        Self { members: members.to_vec(), gate: *gate, tenant: tenant.clone(), state: state.into(), asking: *asking }
    }
}

impl From<StoredGroup> for Group {
    fn from(StoredGroup { members, gate, tenant, state, asking }: StoredGroup) -> Self {
        Self { members: members.into(), gate, tenant, state: state.into(), asking }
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
}

impl From<&GroupState> for StoredGroupState {
    fn from(state: &GroupState) -> Self {
        match state {
            GroupState::Batched(batch, seq) => Self::Batched(batch.clone(), *seq),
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
            StoredGroupState::Armed { lineage, source } => Self::Armed { lineage, source: source.into() },
            StoredGroupState::Blocked { agent, lineage, source } => {
                Self::Blocked { agent, lineage, source: source.into() }
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredUndecided {
    key: HeldKey,
    source: Option<(StoredSource, Arc<Lineage>)>,
}

impl From<&Undecided> for StoredUndecided {
    fn from(Undecided { key, source }: &Undecided) -> Self {
        Self { key: *key, source: source.as_ref().map(|(source, lineage)| (source.into(), lineage.clone())) }
    }
}

impl From<StoredUndecided> for Undecided {
    fn from(StoredUndecided { key, source }: StoredUndecided) -> Self {
        Self { key, source: source.map(|(source, lineage)| (source.into(), lineage)) }
    }
}
