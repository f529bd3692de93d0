//! Whether the flock is known to be idle, when its work may be in any process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// A generation counter. A poll of the store confirms idleness only if no work can have begun since the poll did.
///
/// Use it under the runtime's lock, which orders the accesses and wakes the callers that wait for an idle flock.
#[derive(Default)]
pub(super) struct IdleTracker {
    /// How often work may have begun since the store last showed none.
    generation: AtomicU64,
    ignores_other_processes: AtomicBool,
}

impl IdleTracker {
    /// The flock is not idle until the store has been polled again.
    pub(super) fn note_possible_work(&self) {
        self.generation.fetch_add(1, Relaxed);
    }

    /// What to pass to [`confirm`](Self::confirm) after a poll of the store. `None` if the flock is known to be idle.
    pub(super) fn unconfirmed_generation(&self) -> Option<u64> {
        let generation = self.generation.load(Relaxed);
        (generation > 0 && !self.ignores_other_processes.load(Relaxed)).then_some(generation)
    }

    /// Marks the flock as idle, unless work may have begun since `generation` was read.
    pub(super) fn confirm(&self, generation: u64) {
        _ = self.generation.compare_exchange(generation, 0, Relaxed, Relaxed);
    }

    /// Makes the flock count as idle from now on, because a shutdown does not wait for other processes.
    pub(super) fn ignore_other_processes(&self) {
        self.ignores_other_processes.store(true, Relaxed);
    }
}
