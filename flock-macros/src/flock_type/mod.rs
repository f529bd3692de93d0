//! `#[flock_type]`

mod attr;
mod expand;
mod nested;
mod rules;
mod serialize;

pub(crate) use self::expand::{defined_at, derive_with_serde, expand};
pub(crate) use self::serialize::derive as derive_serialize;
