//! The two counters that Python Flock's `/metrics` has.

use crate::tally::Counts;

/// A counter without labels.
pub(crate) struct Counter {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) value: u64,
}

pub(crate) fn counters(counts: &Counts) -> [Counter; 2] {
    let artifacts = counts.by_type.values().sum();
    let runs = counts.by_agent.values().map(|runs| runs.succeeded + runs.failed).sum();
    [
        Counter { name: "blackboard_artifacts_published", help: "Artifacts published.", value: artifacts },
        Counter { name: "blackboard_agent_runs", help: "Runs that have ended.", value: runs },
    ]
}
