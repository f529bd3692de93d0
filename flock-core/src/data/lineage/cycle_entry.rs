//! How far some work has come round a cycle, which the breaker counts.

use serde::{Deserialize, Serialize};

/// One artifact's entry into a cycle, and the agents of the cycle that have run since. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CycleEntry {
    pub(crate) cycle: u64,
    pub(crate) entry: u64,
    pub(crate) visited: Vec<u64>,
    /// The last run of each of them. A lap of format 1 has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<u64>,
    /// The earlier run of the same agent that the last of all has come round from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fed_by: Option<u64>,
}
