//! What it takes to spread one blackboard over many boards: one for each cascade, and some for each gate that reaches
//! across cascades.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::gather::Upstream;
use super::{AgentId, ArtifactRef, Board, GateId, GateMatch, Input, Location, Plan, Start};
use super::{ForcedFailure, MatchOutcome, Stall};
use crate::base::clock::Time;
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;
use crate::data::report::Obstacle;
use crate::spec::{Pairing, Window};
use crate::{AnyArtifact, ArtifactId, CorrelationId};

/// Which inputs of a gate must be on one board.
#[derive(Clone, Copy, PartialEq)]
enum ShardScope {
    Cascade,
    /// Those of a cascade, and the plain publishes.
    Open,
    Key,
    All,
}

/// The board that gets an input of a gate.
pub(crate) enum Destination<'a> {
    /// That of the input's cascade.
    Cascade,
    /// The one board of the gate.
    Gate,
    /// The one of the gate's boards that has this join key.
    GateByKey(&'a JoinKey),
}

impl Plan {
    /// Where an input goes. `plain` says that it is a publish that named no cascade, and `joins_plain` that such a
    /// publish has begun its cascade and is on the gate's board.
    pub(crate) fn destination<'a>(&self, input: &'a GateMatch, plain: bool, joins_plain: bool) -> Destination<'a> {
        match (self.reach(input.gate), input.outcome()) {
            (ShardScope::Cascade, _) | (_, MatchOutcome::Faulted(_)) => Destination::Cascade,
            (ShardScope::Open, _) if !plain && !joins_plain => Destination::Cascade,
            (ShardScope::Key, MatchOutcome::Keyed(key)) => Destination::GateByKey(key),
            _ => Destination::Gate,
        }
    }

    /// Whether this gate pairs publishes that name no cascade with each other, on a board of its own.
    pub(crate) fn pairs_plain_publishes(&self, gate: GateId) -> bool {
        self.reach(gate) == ShardScope::Open
    }

    /// Whether a cycle through this gate leads over several boards, so that none of them can count its iterations.
    pub(crate) fn splits_cycles(&self, gate: GateId) -> bool {
        self.reach(gate) != ShardScope::Cascade
    }

    /// Applies the breaker to a run of such a gate, given the agent's `earlier` runs that came round in its cascade.
    pub(crate) fn check_breaker<'a>(
        self: &Arc<Self>,
        agent: AgentId,
        earlier: impl Iterator<Item = &'a Lineage>,
        run: &Lineage,
    ) -> Option<ForcedFailure> {
        let mut board = Board::<AnyArtifact>::new(self.clone());
        for lineage in earlier {
            board.count_iteration(agent, lineage);
        }
        board.count_iteration(agent, run)
    }

    /// Marks the stalls whose missing input waits in another cascade, which no single board can know.
    pub(crate) fn note_other_cascades(&self, stalls: &mut [Stall<ArtifactId>]) {
        let mut holders = HashMap::<_, usize>::default();
        for stall in stalls.iter().filter(|stall| matches!(stall.obstacle, Obstacle::Lacks { .. })) {
            stall.holds.iter().for_each(|(name, _)| *holders.entry((stall.gate, *name)).or_default() += 1);
        }
        for Stall { gate, holds, obstacle, .. } in stalls {
            if let Obstacle::Lacks { types, in_another_cascade } = obstacle
                && self.gates[*gate].spec.pairing == Pairing::Cascade
            {
                let own = |name| usize::from(holds.iter().any(|(held, _)| *held == name));
                let elsewhere = |name| holders.get(&(*gate, name)).is_some_and(|holders| *holders > own(name));
                *in_another_cascade |= types.iter().any(|(name, _)| elsewhere(*name));
            }
        }
    }

    fn reach(&self, gate: GateId) -> ShardScope {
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
