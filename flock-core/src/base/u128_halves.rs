//! Serialises a `u128` as two `u64`s, since JSON has no 128-bit numbers. For `#[serde(with = "..")]`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) fn serialize<S: Serializer>(number: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    ((number >> 64) as u64, *number as u64).serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
    <(u64, u64)>::deserialize(deserializer).map(|(high, low)| u128::from(high) << 64 | u128::from(low))
}
