//! Runs a flock on Temporal. The rules are those of `flock-core`, whose `cluster` module has all that needs no SDK.
//!
//! `workflow` drives one board for each cascade, and for each gate that reaches across cascades. `activities` hand
//! its requests to the flock of their process. `client` reaches the workflows, and `workers` polls for them.

mod activities;
mod client;
mod options;
mod queues;
mod replay;
mod schedules;
mod workers;
mod workflow;

pub use self::options::Temporal;

/// What the tests call. None of it is public API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::replay::{record, replay};
}
