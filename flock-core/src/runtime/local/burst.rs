//! Keeps a burst of publishes off the board until workers are ready for their runs.
//!
//! A program can publish several times faster than its agents run. If each publish moved the board at once, the board's
//! tables would outgrow the processor's cache, and the publisher would compete with the workers for the lock. So a
//! committed publish whose runs would only join the end of a long queue waits here, and a worker takes it to the board.
//!
//! Nobody can tell the difference, since `Runtime::locked` first takes all of them there.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::AnyArtifact;
use crate::board::{Arrival, GateId, GateMatch, MatchOutcome};
use crate::runtime::Locked;

/// A burst begins when this many runs could start, and lack only a thread.
const MIN_STARTABLE_RUNS: usize = 128;
const MIN_CAPACITY: usize = 1024;

/// The publishes that the board has yet to get, oldest first, each with the gates where it starts a run.
#[derive(Default)]
pub(super) struct Burst {
    publishes: VecDeque<(AnyArtifact, SmallVec<[GateId; 2]>)>,
    runs: usize,
}

impl Burst {
    /// How many runs its publishes will start.
    pub(super) fn runs(&self) -> usize {
        self.runs
    }

    pub(super) fn is_empty(&self) -> bool {
        self.publishes.is_empty()
    }

    pub(super) fn push(&mut self, arrival: &Arrival<AnyArtifact>) {
        let mut gates = SmallVec::new();
        for gate_match in &arrival.matches {
            gates.push(gate_match.gate);
        }
        self.runs += gates.len();
        self.publishes.push_back((arrival.artifact.clone(), gates));
    }

    fn pop(&mut self) -> Option<Arrival<AnyArtifact>> {
        let (artifact, gates) = self.publishes.pop_front()?;
        self.runs -= gates.len();
        // A burst can take megabytes, which are given back as it shrinks.
        if self.publishes.len() < self.publishes.capacity() / 4 && self.publishes.capacity() > MIN_CAPACITY {
            self.publishes.shrink_to(self.publishes.capacity() / 2);
        }
        let mut matches = SmallVec::new();
        for &gate in &gates {
            matches.push(GateMatch::new(gate, 0, None, MatchOutcome::Accepted));
        }
        Some(Arrival { artifact, is_uncorrelated: true, embargo: None, matches })
    }
}

impl Locked<'_> {
    /// Whether it makes no difference if the board gets this publish later.
    pub(super) fn may_wait_in_burst(&self, arrival: &Arrival<AnyArtifact>) -> bool {
        let Self { runtime, state } = self;
        let is_busy = !state.local.burst.is_empty() || state.local.startable() >= MIN_STARTABLE_RUNS;
        // The runs of an agent with a limit start in order, so a later one must not overtake those that wait here.
        let has_limit = |gate_match: &GateMatch| {
            runtime.agents[runtime.plan.gates[gate_match.gate].agent].declared.max_concurrency.is_some()
        };
        is_busy
            && !self.is_paused()
            // Retention would drop a cascade that the board does not know, and a restart holds runs back.
            && runtime.settings.retention.is_none()
            && runtime.store().durable().is_none()
            && runtime.plan.only_starts_runs(arrival)
            && !arrival.matches.iter().any(has_limit)
    }

    /// Takes the oldest publish of the burst to the board. False if there is none.
    pub(super) fn advance_burst(&mut self) -> bool {
        let Some(arrival) = self.state.local.burst.pop() else { return false };
        self.state.local.board.publish(arrival.artifact.header().created_at, &arrival);
        self.handle_effects();
        true
    }

    /// Takes all of the burst to the board.
    #[inline]
    pub(in crate::runtime) fn end_burst(&mut self) {
        if !self.state.local.burst.is_empty() {
            while self.advance_burst() {}
        }
    }
}
