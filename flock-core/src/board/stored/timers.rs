//! The stored form of the timers, and of the batches and count windows that also end a wait.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::batch::PartialBatch;
use crate::board::join_windows::CountWindow;
use crate::board::waiting_inputs::{GroupKey, HeldKey};
use crate::board::{BoardTimer, GateId, Seq};

/// When a timer is due, and its order among the timers of that time.
pub(super) type StoredTimerKey = (Time, Seq);

/// The gate, the tenant, and the cascade if that is isolated.
pub(super) type StoredBatchKey = (GateId, Option<Arc<str>>, Option<CorrelationId>);

#[derive(Serialize, Deserialize)]
pub(super) enum StoredTimer {
    EmbargoEnd(HeldKey),
    WindowEnd(HeldKey),
    BatchTimeout(StoredBatchKey),
    Retention(CorrelationId),
    Deadline(GroupKey),
}

impl From<&BoardTimer> for StoredTimer {
    fn from(timer: &BoardTimer) -> Self {
        match timer {
            BoardTimer::EmbargoEnd(held) => Self::EmbargoEnd(*held),
            BoardTimer::WindowEnd(held) => Self::WindowEnd(*held),
            BoardTimer::BatchTimeout(batch) => Self::BatchTimeout(batch.clone()),
            BoardTimer::Retention(cascade) => Self::Retention(cascade.clone()),
            BoardTimer::Deadline(group) => Self::Deadline(*group),
        }
    }
}

impl From<StoredTimer> for BoardTimer {
    fn from(timer: StoredTimer) -> Self {
        match timer {
            StoredTimer::EmbargoEnd(held) => Self::EmbargoEnd(held),
            StoredTimer::WindowEnd(held) => Self::WindowEnd(held),
            StoredTimer::BatchTimeout(batch) => Self::BatchTimeout(batch),
            StoredTimer::Retention(cascade) => Self::Retention(cascade),
            StoredTimer::Deadline(group) => Self::Deadline(group),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBatch {
    groups: BTreeMap<Seq, GroupKey>,
    timer: Option<StoredTimerKey>,
}

impl From<&PartialBatch> for StoredBatch {
    fn from(PartialBatch { groups, timer }: &PartialBatch) -> Self {
        Self { groups: groups.clone(), timer: *timer }
    }
}

impl From<StoredBatch> for PartialBatch {
    fn from(StoredBatch { groups, timer }: StoredBatch) -> Self {
        Self { groups, timer }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredCountWindow {
    accepted: u64,
    waiting: VecDeque<(u64, HeldKey)>,
}

impl From<&CountWindow> for StoredCountWindow {
    fn from(CountWindow { accepted, waiting }: &CountWindow) -> Self {
        Self { accepted: *accepted, waiting: waiting.clone() }
    }
}

impl From<StoredCountWindow> for CountWindow {
    fn from(StoredCountWindow { accepted, waiting }: StoredCountWindow) -> Self {
        Self { accepted, waiting }
    }
}
