//! The stored form of what a board keeps for each cascade.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::queue::StoredQueue;
use super::timers::{StoredCountWindow, StoredTimerKey};
use crate::CorrelationId;
use crate::board::cascade::{Cascade, Extras};
use crate::board::collect::Collector;
use crate::board::retention::{ParkedCascades, Parking};
use crate::board::waiting_inputs::{GroupKey, HeldKey};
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
    #[serde(rename = "rare")]
    extras: Option<StoredExtras<T>>,
}

impl<T: Clone> From<&Cascade<T>> for StoredCascade<T> {
    fn from(cascade: &Cascade<T>) -> Self {
        // `counted` follows from the held inputs.
        let Cascade { active, waiting, timed, counted: _, runs, held, cancelled, awaits_settling, extras } = cascade;
        Self {
            active: *active,
            waiting: *waiting,
            timed: *timed,
            runs: runs.to_vec(),
            held: held.clone(),
            cancelled: *cancelled,
            awaits_settling: *awaits_settling,
            extras: extras.as_deref().map(Into::into),
        }
    }
}

impl<T> From<StoredCascade<T>> for Cascade<T> {
    fn from(stored: StoredCascade<T>) -> Self {
        let StoredCascade { active, waiting, timed, runs, held, cancelled, awaits_settling, extras } = stored;
        let extras = extras.map(|extras| Box::new(extras.into()));
        Self { active, waiting, timed, counted: 0, runs: runs.into(), held, cancelled, awaits_settling, extras }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredExtras<T> {
    #[serde(rename = "gathers")]
    collectors: HashMap<GateId, StoredCollector<T>>,
    fired: Vec<(AgentId, Vec<u64>)>,
    iterations: HashMap<(u64, AgentId), u32>,
    #[serde(default)]
    #[serde(rename = "fed_loops")]
    counted_runs: Vec<(AgentId, u64)>,
    count_windows: HashMap<GateId, StoredCountWindow>,
    parking: Option<StoredParking>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    suspended: Vec<RunKey>,
}

impl<T: Clone> From<&Extras<T>> for StoredExtras<T> {
    fn from(
        Extras { collectors, fired, iterations, counted_runs, count_windows, parking, suspended }: &Extras<T>,
    ) -> Self {
        Self {
            collectors: collectors.iter().map(|(gate, collector)| (*gate, collector.into())).collect(),
            fired: fired.iter().map(|(agent, inputs)| (*agent, inputs.to_vec())).collect(),
            iterations: iterations.clone(),
            counted_runs: counted_runs.iter().copied().collect(),
            count_windows: count_windows.iter().map(|(gate, window)| (*gate, window.into())).collect(),
            parking: parking.as_ref().map(Into::into),
            suspended: suspended.iter().copied().collect(),
        }
    }
}

impl<T> From<StoredExtras<T>> for Extras<T> {
    fn from(
        StoredExtras { collectors, fired, iterations, counted_runs, count_windows, parking, suspended }: StoredExtras<
            T,
        >,
    ) -> Self {
        Self {
            collectors: collectors.into_iter().map(|(gate, collector)| (gate, collector.into())).collect(),
            fired: fired.into_iter().map(|(agent, inputs)| (agent, inputs.into())).collect(),
            iterations,
            counted_runs: counted_runs.into_iter().collect(),
            count_windows: count_windows.into_iter().map(|(gate, window)| (gate, window.into())).collect(),
            parking: parking.map(Into::into),
            suspended: suspended.into_iter().collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredCollector<T> {
    collectable: Vec<StoredQueue<(T, HeldKey)>>,
    sources: StoredQueue<Vec<GroupKey>>,
    failures: StoredQueue<AgentId>,
}

impl<T: Clone> From<&Collector<T>> for StoredCollector<T> {
    /// `blocked` follows from the groups.
    fn from(Collector { collectable, sources, failures, blocked: _ }: &Collector<T>) -> Self {
        let collectable = collectable.iter().map(Into::into).collect();
        Self { collectable, sources: sources.into(), failures: failures.into() }
    }
}

impl<T> From<StoredCollector<T>> for Collector<T> {
    fn from(StoredCollector { collectable, sources, failures }: StoredCollector<T>) -> Self {
        let collectable = collectable.into_iter().map(Into::into).collect();
        Self { collectable, sources: sources.into(), failures: failures.into(), blocked: HashMap::default() }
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

impl From<&ParkedCascades> for StoredParked {
    /// Only a board with stand-ins has anything `spared`.
    fn from(ParkedCascades { cascades, weight, spared: _ }: &ParkedCascades) -> Self {
        Self { cascades: cascades.clone(), weight: *weight }
    }
}

impl From<StoredParked> for ParkedCascades {
    fn from(StoredParked { cascades, weight }: StoredParked) -> Self {
        Self { cascades, weight, spared: HashMap::default() }
    }
}
