//! `#[flock_type]`

mod attr;
mod expand;
mod rules;
mod serialize;

pub(crate) use self::expand::expand;
pub(crate) use self::serialize::derive as derive_serialize;
