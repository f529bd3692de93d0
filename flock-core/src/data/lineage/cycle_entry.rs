//! Tracks work on its way round a cycle of agents, so that the breaker can count iterations.

use serde::{Deserialize, Serialize};

use super::Round;

/// One artifact's entry into a cycle, and the agents of the cycle that have run since. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CycleEntry {
    /// Identifies the cycle.
    pub(crate) cycle: u64,
    /// The fingerprint of the artifact that entered the cycle.
    pub(crate) entry: u64,
    /// The name hashes of the agents that have run since.
    pub(crate) visited: Vec<u64>,
    /// For each agent in `visited`, a hash of the inputs of its latest run. Empty in format 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<u64>,
    /// If the latest run's agent had run before: the value that `runs` had for that earlier run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fed_by: Option<u64>,
    /// In an output of an agent of the cycle: the round of its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) round: Option<Round>,
}
