//! Serialises the values of the board's slot maps by way of their stored forms.
//!
//! A slot map cannot be copied into one of other values. Only its own serde form gives the versions of its vacant
//! slots, and without those a stale key could come to name a new value.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::runs::StoredRunning;
use super::waiting::{StoredGroup, StoredHeld};
use crate::board::runs::Running;
use crate::board::waiting_inputs::{Group, Held};

impl Serialize for Running {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredRunning::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Running {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredRunning::deserialize(deserializer).map(Into::into)
    }
}

impl<T: Serialize> Serialize for Held<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredHeld::from(self).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Held<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredHeld::<T>::deserialize(deserializer).map(Into::into)
    }
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredGroup::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredGroup::deserialize(deserializer).map(Into::into)
    }
}
