//! Layer 1: the clock, ids and `const` helpers. It knows nothing of artifacts or agents.
//!
//! The files:
//! - `id` has the ids of artifacts, cascades and runs, and `clock` has timestamps and the flock's clock.
//! - `causes` turns errors and panics into text, `permanent` marks an error as not worth a retry, and `unwind` catches
//!   the panics of a future.
//! - `loops` and `const_text` supply the loops and string comparisons that a `const fn` lacks. They run in rustc's
//!   const interpreter, so their speed is the user's compile time.
//! - `sparse` keeps seldom-set fields out of a struct.
//! - `yaml` parses YAML within limits.
//! - `arity` and `u128_halves` are helpers for trait impls and for serde.

#[macro_use]
mod arity;
#[macro_use]
mod loops;

pub(crate) mod causes;
pub(crate) mod clock;
pub(crate) mod const_text;
pub(crate) mod id;
pub(crate) mod permanent;
pub(crate) mod sparse;
#[cfg(feature = "cluster")]
pub(crate) mod u128_halves;
pub(crate) mod unwind;
#[cfg(feature = "yaml")]
pub(crate) mod yaml;
