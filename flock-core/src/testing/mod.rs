//! Test agents without a model: script its replies, invent them, or replay those of a real one.
//!
//! Each is an [`Engine`](crate::Engine). To take an agent out altogether, use
//! [`FlockBuilder::replace`](crate::FlockBuilder::replace). [`check_store`] tests a store of your own.

mod conformance;
mod invented;
mod pattern;
mod recording;
mod scripted;

pub use self::conformance::check_store;
pub use self::invented::Invented;
pub(crate) use self::invented::invent;
pub use self::recording::{Recorder, Replay};
pub use self::scripted::Scripted;
