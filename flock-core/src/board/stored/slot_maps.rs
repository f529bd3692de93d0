//! Serialises the values of the board's slot maps by way of their stored forms.
//!
//! A slot map cannot be copied into one of other values. Only its own serde form gives the versions of its vacant
//! slots, and without those a stale key could come to name a new value.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::runs::StoredStartedRun;
use super::waiting::{StoredHeldGroup, StoredHeldInput};
use crate::board::runs::StartedRun;
use crate::board::waiting_inputs::{HeldGroup, HeldInput};

impl Serialize for StartedRun {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredStartedRun::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StartedRun {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredStartedRun::deserialize(deserializer).map(Into::into)
    }
}

impl<T: Serialize> Serialize for HeldInput<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredHeldInput::from(self).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for HeldInput<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredHeldInput::<T>::deserialize(deserializer).map(Into::into)
    }
}

impl Serialize for HeldGroup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredHeldGroup::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for HeldGroup {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredHeldGroup::deserialize(deserializer).map(Into::into)
    }
}
