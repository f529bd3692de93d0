//! What it takes to spread one blackboard over many boards: one for each cascade, and some for each gate that reaches
//! across cascades.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::gather::Upstream;
use super::{AgentId, ArtifactRef, Board, GateId, GateMatch, Input, Location, Plan, Start};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::spec::{Pairing, Window};

/// Which inputs of a gate must be on one board.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ShardScope {
    Cascade,
    /// Those of a cascade, and the plain publishes.
    Open,
    Key,
    All,
}

impl Plan {
    pub(crate) fn reach(&self, gate: GateId) -> ShardScope {
        let gate = &self.gates[gate];
        match gate.spec.pairing {
            _ if self.limits.is_isolated => ShardScope::Cascade,
            _ if gate.spec.batch.is_some() => ShardScope::All,
            _ if gate.group_size == 1 => ShardScope::Cascade,
            Pairing::Global | Pairing::Join(Window::Count(_)) => ShardScope::All,
            Pairing::Join(_) => ShardScope::Key,
            Pairing::Cascade if gate.open => ShardScope::Open,
            Pairing::Cascade => ShardScope::Cascade,
        }
    }

    pub(crate) fn feeds_a_gather(&self, gate: GateId) -> bool {
        !self.agents[self.gates[gate].agent].feeds.is_empty()
    }

    /// Whether an `all(..)` waits for this input for as long as this gate holds it.
    pub(crate) fn is_awaited(&self, gate: GateId, input: &impl ArtifactRef) -> bool {
        self.reach(gate) == ShardScope::Open && self.is_asking(gate) && !input.lineage().branches.are_of_format_1()
    }

    pub(super) fn is_asking(&self, gate: GateId) -> bool {
        self.agents[self.gates[gate].agent].feeds.iter().any(|feed| self.gates[feed.gate].asking.contains(&gate))
    }
}

impl<T: ArtifactRef> Board<T> {
    /// A board that notes which cascades have [`changed`](Self::changed).
    pub(crate) fn tracking_changes(plan: Arc<Plan>) -> Self {
        Self { changed: Some(BTreeSet::new()), ..Self::new(plan) }
    }

    pub(crate) fn agent_of(&self, gate: GateId) -> AgentId {
        self.plan.gates[gate].agent
    }

    pub(crate) fn changed(&mut self) -> &mut BTreeSet<CorrelationId> {
        self.changed.get_or_insert_default()
    }

    /// In no order.
    pub(crate) fn unfinished(&self) -> impl ExactSizeIterator<Item = &CorrelationId> {
        self.cascades.keys()
    }

    /// Starts a run on inputs that another board has paired.
    pub(crate) fn adopt(&mut self, now: Time, start: Start<T>) {
        self.step(now, |board| board.launch(Upstream::Run(start.gate), start));
    }

    /// Takes note of a plain publish that waits on the board of an open gate.
    pub(crate) fn hold_elsewhere(&mut self, now: Time, artifact: T, gate_match: GateMatch) {
        self.step(now, |board| {
            let seq = board.next_seq();
            board.hold(Input { artifact, seq, plain: true, gate_match }, Location::Elsewhere);
        });
    }

    /// That gate has let go of an input of this cascade, which may have been the plain publish.
    pub(crate) fn release_elsewhere(&mut self, now: Time, gate: GateId, artifact: &T) {
        self.step(now, |board| {
            let founder = board.founder(gate, &artifact.lineage().cascade);
            if let Some(key) =
                founder.filter(|&key| board.held[key].input.artifact.fingerprint() == artifact.fingerprint())
            {
                board.release(key);
            }
        });
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The lowest among the agents that have a partial batch.
    pub(crate) fn batch_rank(&self) -> Option<usize> {
        self.batches.keys().map(|(gate, ..)| self.plan.agents[self.plan.gates[*gate].agent].rank).min()
    }
}
