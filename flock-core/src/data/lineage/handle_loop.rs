//! Tracks a loop that agents close by publishing through a `Flock` handle, which the wiring does not show.
//!
//! The breaker's rule is the same as for a wired loop: for each agent, it counts the runs that have led to that agent
//! publishing again. So a wide, shallow crawl passes, and an endless tree does not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use serde::{Deserialize, Serialize};

/// The agents among an artifact's ancestors that have published through a handle, each with its latest such run. Its
/// JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HandleLoop(Vec<Visit>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Visit {
    /// The hash of the agent's name.
    agent: u64,
    /// What `shared_rounds` was at this run. It is all that a restart or another process knows of that.
    rounds: u32,
    /// How many runs have fed the loop again, on all its branches.
    #[serde(skip)]
    shared_rounds: Arc<AtomicU32>,
    /// Whether this run is among them.
    #[serde(skip)]
    is_counted: Arc<AtomicBool>,
}

impl PartialEq for Visit {
    fn eq(&self, other: &Self) -> bool {
        (self.agent, self.rounds) == (other.agent, other.rounds)
    }
}

impl HandleLoop {
    /// The loop as it is after a run of `agent` has published, and how many rounds that agent has then begun.
    pub(crate) fn visited_by(&self, agent: u64) -> (Self, u32) {
        let mut visits = self.0.clone();
        let Some(earlier) = visits.iter_mut().find(|visit| visit.agent == agent) else {
            visits.push(Visit { agent, rounds: 1, shared_rounds: Arc::default(), is_counted: Arc::default() });
            return (Self(visits), 1);
        };
        earlier.shared_rounds.fetch_max(earlier.rounds, Relaxed);
        let added = u32::from(!earlier.is_counted.swap(true, Relaxed));
        let rounds = earlier.shared_rounds.fetch_add(added, Relaxed).saturating_add(added);
        earlier.rounds = rounds;
        earlier.is_counted = Arc::default();
        (Self(visits), rounds)
    }

    /// The loop of a run with several inputs: that of the input which has gone round most often.
    pub(crate) fn furthest<'a>(loops: impl Iterator<Item = &'a Arc<Self>>) -> Option<Arc<Self>> {
        loops.max_by_key(|visits| visits.0.iter().map(|visit| u64::from(visit.rounds)).sum::<u64>()).cloned()
    }
}
