//! Layer 1: the clock, ids and `const` helpers. It knows nothing of artifacts or agents.

#[macro_use]
mod arity;
#[macro_use]
mod loops;

pub(crate) mod causes;
pub(crate) mod clock;
pub(crate) mod const_text;
pub(crate) mod id;
#[cfg(feature = "cluster")]
pub(crate) mod u128_halves;
