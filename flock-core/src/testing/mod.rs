//! Test agents without a model: script its replies, invent them, or replay those of a real one.
//!
//! [`Scripted`], [`Invented`], [`Recorder`] and [`Replay`] are each an [`Engine`](crate::Engine). To replace a whole
//! agent, use [`FlockBuilder::replace`](crate::FlockBuilder::replace). [`check_store`] tests a store of your own.

// `conformance` is the test suite for stores, and `pattern` invents strings for `invented` and `sample`.
mod conformance;
mod invented;
mod pattern;
mod recording;
mod sample;
mod scripted;

pub use self::conformance::check_store;
pub use self::invented::Invented;
pub(crate) use self::invented::invent;
pub use self::recording::{Recorder, Replay};
pub(crate) use self::sample::sample;
pub use self::scripted::Scripted;
