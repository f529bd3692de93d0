//! Where a run stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// It executes, or pauses between two attempts.
    Running,
    /// It waits for a person or an inner workflow.
    Waiting,
    /// It has yet to start, or to go on.
    Queued,
    /// It has published its outputs.
    Succeeded,
    /// It has failed, and nothing has made that good.
    Failed,
    /// It has failed, and a retry has succeeded since. In an inner workflow, its caller has succeeded.
    Mended,
    /// A cancellation or a lost race has stopped it, or it had failed in a cascade that is now cancelled.
    Cancelled,
}

impl RunState {
    pub(crate) fn is_under_way(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::Queued)
    }

    /// That of a run which does not wait.
    pub(crate) fn of_active(is_started: bool) -> Self {
        if is_started { Self::Running } else { Self::Queued }
    }
}
