//! The stored form of what a board keeps for each cascade.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::line::StoredLine;
use super::timers::{StoredCountWindow, StoredTimerKey};
use crate::CorrelationId;
use crate::board::cascade::{Cascade, Parked, Parking, Rare};
use crate::board::gather::Gather;
use crate::board::holding::{GroupKey, HeldKey};
use crate::board::{AgentId, GateId, RunKey, Seq};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredCascade<T> {
    active: usize,
    waiting: usize,
    timed: usize,
    runs: Vec<RunKey>,
    held: VecDeque<HeldKey>,
    cancelled: bool,
    awaits_settling: bool,
    rare: Option<StoredRare<T>>,
}

impl<T: Clone> From<&Cascade<T>> for StoredCascade<T> {
    fn from(Cascade { active, waiting, timed, runs, held, cancelled, awaits_settling, rare }: &Cascade<T>) -> Self {
        Self {
            active: *active,
            waiting: *waiting,
            timed: *timed,
            runs: runs.to_vec(),
            held: held.clone(),
            cancelled: *cancelled,
            awaits_settling: *awaits_settling,
            rare: rare.as_deref().map(Into::into),
        }
    }
}

impl<T> From<StoredCascade<T>> for Cascade<T> {
    fn from(stored: StoredCascade<T>) -> Self {
        let StoredCascade { active, waiting, timed, runs, held, cancelled, awaits_settling, rare } = stored;
        let rare = rare.map(|rare| Box::new(rare.into()));
        Self { active, waiting, timed, runs: runs.into(), held, cancelled, awaits_settling, rare }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRare<T> {
    gathers: HashMap<GateId, StoredGather<T>>,
    fired: Vec<(AgentId, Vec<u64>)>,
    iterations: HashMap<(u64, AgentId), u32>,
    #[serde(default)]
    fed_loops: Vec<(AgentId, u64)>,
    count_windows: HashMap<GateId, StoredCountWindow>,
    parking: Option<StoredParking>,
}

impl<T: Clone> From<&Rare<T>> for StoredRare<T> {
    fn from(Rare { gathers, fired, iterations, fed_loops, count_windows, parking }: &Rare<T>) -> Self {
        Self {
            gathers: gathers.iter().map(|(gate, gather)| (*gate, gather.into())).collect(),
            fired: fired.iter().map(|(agent, inputs)| (*agent, inputs.to_vec())).collect(),
            iterations: iterations.clone(),
            fed_loops: fed_loops.iter().copied().collect(),
            count_windows: count_windows.iter().map(|(gate, window)| (*gate, window.into())).collect(),
            parking: parking.as_ref().map(Into::into),
        }
    }
}

impl<T> From<StoredRare<T>> for Rare<T> {
    fn from(StoredRare { gathers, fired, iterations, fed_loops, count_windows, parking }: StoredRare<T>) -> Self {
        Self {
            gathers: gathers.into_iter().map(|(gate, gather)| (gate, gather.into())).collect(),
            fired: fired.into_iter().map(|(agent, inputs)| (agent, inputs.into())).collect(),
            iterations,
            fed_loops: fed_loops.into_iter().collect(),
            count_windows: count_windows.into_iter().map(|(gate, window)| (gate, window.into())).collect(),
            parking: parking.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredGather<T> {
    collectable: Vec<StoredLine<(T, HeldKey)>>,
    sources: StoredLine<Vec<GroupKey>>,
    failures: StoredLine<AgentId>,
}

impl<T: Clone> From<&Gather<T>> for StoredGather<T> {
    fn from(Gather { collectable, sources, failures }: &Gather<T>) -> Self {
        let collectable = collectable.iter().map(Into::into).collect();
        Self { collectable, sources: sources.into(), failures: failures.into() }
    }
}

impl<T> From<StoredGather<T>> for Gather<T> {
    fn from(StoredGather { collectable, sources, failures }: StoredGather<T>) -> Self {
        let collectable = collectable.into_iter().map(Into::into).collect();
        Self { collectable, sources: sources.into(), failures: failures.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredParking {
    seq: Seq,
    weight: usize,
    timer: Option<StoredTimerKey>,
}

impl From<&Parking> for StoredParking {
    fn from(&Parking { seq, weight, timer }: &Parking) -> Self {
        Self { seq, weight, timer }
    }
}

impl From<StoredParking> for Parking {
    fn from(StoredParking { seq, weight, timer }: StoredParking) -> Self {
        Self { seq, weight, timer }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredParked {
    cascades: BTreeMap<Seq, CorrelationId>,
    weight: usize,
}

impl From<&Parked> for StoredParked {
    fn from(Parked { cascades, weight }: &Parked) -> Self {
        Self { cascades: cascades.clone(), weight: *weight }
    }
}

impl From<StoredParked> for Parked {
    fn from(StoredParked { cascades, weight }: StoredParked) -> Self {
        Self { cascades, weight }
    }
}
