//! Runs a flock on Temporal. The rules are those of `flock-core`, whose `cluster` module has all that needs no SDK.
//!
//! That module also defines the terms used here: node, shard, outbox message and view.
//!
//! | File | Job |
//! |---|---|
//! | `options` | The builder [`Temporal`], and its checks |
//! | `settings` | The task queue, attempts and timeout of each agent |
//! | `client` | Connects to the server, and signals and queries the shards |
//! | `workers` | Joins the flock's task queue, and polls for work |
//! | `workflow` | The workflow of a shard, which drives one board |
//! | `activities` | Hand the workflows' requests to the node of their process |
//! | `schedules` | The Temporal schedule of each scheduled agent |
//! | `replay` | Records and replays histories, for tests |
//!
//! The names of workflows, activities, signals and queries are stored in histories, so each is spelled out in its
//! attribute and never changes.

mod activities;
mod client;
mod options;
mod replay;
mod schedules;
mod settings;
mod workers;
mod workflow;

pub use self::options::Temporal;

/// What the tests call. None of it is public API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::replay::{record, replay};
}
