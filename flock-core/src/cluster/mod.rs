//! One blackboard across many processes: all that Flock does on Temporal, without Temporal's SDK.
//!
//! - A *node* is one process. The nodes of a flock share a task queue and a store.
//! - A *shard* is a workflow that drives one board, on ids and gate matches alone. Each cascade has a shard. So has
//!   each gate that reaches across cascades: a *gate shard* pairs inputs, and hands the runs to the cascades' shards.
//! - An *entry* is a row of the store's table for coordination between nodes. Entries come and go, unlike records.
//! - An *outbox message* is an entry that holds a command for a shard. It commits together with the artifacts that
//!   caused it, and a signal then tells the shard to read it.
//! - A *view* is what one shard has of one cascade: runs and waiting inputs.
//! - A *receipt* is the record of a run's result. A second execution of the run finds it, and commits nothing.
//! - *Format 1* is the oldest stored format, whose histories must still replay.
//!
//! | Files | Job |
//! |---|---|
//! | `node`, `wiring`, `driver` | Join a task queue, and serve as the runtime's driver |
//! | `submit`, `schedules`, `cancel` | Commit publishes, retries, scheduled firings and cancellations |
//! | `routing`, `outbox` | Choose the shard of each gate match, and deliver the commands |
//! | `shard_state`, `shard_commit` | Drive the board of a shard, and commit what has changed on it |
//! | `run_setup`, `attempt`, `run_commit` | Load a run, execute it, and commit its result once |
//! | `suspects` | Count the crashes during a run |
//! | `journals`, `flock_budget` | Keep the journals and questions of runs, and what all nodes have spent |
//! | `calls` | Commit the beginning and the end of a call of an inner workflow |
//! | `follower`, `idle`, `unfinished`, `under_way` | Learn from the store what all nodes have done, and what is left |
//! | `prune` | Remove old cascades, and let the other nodes know |
//! | `webhooks` | Store deliveries, and choose the process that sends them |
//! | `entries`, `stand_ins` | Read and write entries |
//! | `messages`, `payload` | The wire format |
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod attempt;
mod calls;
mod cancel;
mod driver;
mod entries;
mod flock_budget;
mod follower;
mod idle;
mod journals;
mod messages;
mod node;
mod outbox;
mod payload;
mod prune;
mod routing;
mod run_commit;
mod run_setup;
mod schedules;
mod shard_commit;
mod shard_state;
mod stand_ins;
mod submit;
mod suspects;
#[cfg(test)]
mod tests;
mod under_way;
mod unfinished;
mod webhooks;
mod wiring;

/// What `flock-temporal` builds on.
pub mod exports {
    pub use super::attempt::{AttemptOutcome, RetryState};
    pub use super::messages::{CascadeView, CommandPage, RunJob, RunResult, ShardUpdate};
    pub use super::node::{ClusterNode, Transport};
    pub use super::payload::{BlobRef, InlineLimit, InlineOrRef, Packed};
    pub use super::schedules::ActiveSchedule;
    pub use super::shard_state::ShardState;
    pub use super::wiring::WiringLayout;
}
