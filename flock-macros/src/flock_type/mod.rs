//! `#[flock_type]`

mod attr;
mod deserialize;
mod expand;
mod nested;
mod rules;
mod serialize;
mod shadow;

pub(crate) use self::deserialize::derive as derive_deserialize;
pub(crate) use self::expand::{defined_at, derive_with_serde, expand};
pub(crate) use self::serialize::derive as derive_serialize;
