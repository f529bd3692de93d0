//! The stored form of what a board keeps for `maybe(..)` and `first(..)`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::queue::StoredQueue;
use super::runs::StoredSource;
use super::timers::StoredTimerKey;
use super::waiting::StoredScope;
use crate::board::choice::{Choice, ChoiceSlot, Choosing, Firing, Racer};
use crate::board::waiting_inputs::{GroupKey, HeldKey};
use crate::board::{RunKey, Seq};
use crate::data::lineage::Lineage;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredChoice<T> {
    slots: Vec<StoredChoiceSlot<T>>,
    firings: StoredQueue<Firing>,
    racers: StoredQueue<Racer>,
    late: BTreeMap<Seq, HeldKey>,
}

impl<T: Clone> From<&Choice<T>> for StoredChoice<T> {
    fn from(Choice { slots, firings, racers, late }: &Choice<T>) -> Self {
        let slot = |ChoiceSlot { offers, groups, sources }: &ChoiceSlot<T>| StoredChoiceSlot {
            offers: offers.into(),
            groups: groups.into(),
            sources: sources.into(),
        };
        Self {
            slots: slots.iter().map(slot).collect(),
            firings: firings.into(),
            racers: racers.into(),
            late: late.clone(),
        }
    }
}

impl<T> From<StoredChoice<T>> for Choice<T> {
    fn from(StoredChoice { slots, firings, racers, late }: StoredChoice<T>) -> Self {
        let slot = |StoredChoiceSlot { offers, groups, sources }: StoredChoiceSlot<T>| ChoiceSlot {
            offers: offers.into(),
            groups: groups.into(),
            sources: sources.into(),
        };
        Self { slots: slots.into_iter().map(slot).collect(), firings: firings.into(), racers: racers.into(), late }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredChoiceSlot<T> {
    offers: StoredQueue<(T, HeldKey)>,
    groups: StoredQueue<GroupKey>,
    sources: StoredQueue<Vec<GroupKey>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredChoosing {
    seq: Seq,
    scope: StoredScope,
    lineage: Arc<Lineage>,
    source: Option<StoredSource>,
    deadline: Option<StoredTimerKey>,
}

impl From<&Choosing> for StoredChoosing {
    fn from(Choosing { seq, scope, lineage, source, deadline }: &Choosing) -> Self {
        let source = source.as_ref().map(Into::into);
        Self { seq: *seq, scope: scope.into(), lineage: lineage.clone(), source, deadline: *deadline }
    }
}

impl From<StoredChoosing> for Choosing {
    fn from(StoredChoosing { seq, scope, lineage, source, deadline }: StoredChoosing) -> Self {
        Self { seq, scope: scope.into(), lineage, source: source.map(Into::into), deadline }
    }
}

// A stored queue holds its values as they are, so these two are written by way of their stored forms.

#[derive(Serialize, Deserialize)]
struct StoredFiring {
    required: Vec<u64>,
    roots: Vec<u64>,
}

impl Serialize for Firing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { required, roots } = self;
        StoredFiring { required: required.to_vec(), roots: roots.to_vec() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Firing {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredFiring { required, roots } = StoredFiring::deserialize(deserializer)?;
        Ok(Self { required: required.into(), roots: roots.into() })
    }
}

#[derive(Serialize, Deserialize)]
enum StoredRacer {
    Run(RunKey),
    Input(HeldKey),
}

impl Serialize for Racer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Run(run) => StoredRacer::Run(run),
            Self::Input(held) => StoredRacer::Input(held),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Racer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match StoredRacer::deserialize(deserializer)? {
            StoredRacer::Run(run) => Self::Run(run),
            StoredRacer::Input(held) => Self::Input(held),
        })
    }
}
