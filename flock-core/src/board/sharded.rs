//! Lets one blackboard be spread over many boards: one for each cascade, and some for each gate that reaches across
//! cascades.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::collect_sources::UpstreamWork;
use super::waiting_inputs::Location;
use super::{AgentId, ArtifactRef, Board, ForcedFailure, GateId, GateMatch, Input, MatchOutcome, Plan, Stall, Start};
use crate::base::clock::Time;
use crate::data::key::JoinKey;
use crate::data::lineage::{Lineage, WorkflowId};
use crate::data::report::WaitReason;
use crate::spec::{Pairing, Window};
use crate::{AnyArtifact, ArtifactId, CorrelationId};

/// Which inputs of a gate must be on one board.
#[derive(Clone, Copy, PartialEq)]
enum ShardScope {
    Cascade,
    /// The inputs of each cascade, and all uncorrelated publishes.
    Uncorrelated,
    Key,
    All,
}

/// The board that gets an input of a gate.
pub(crate) enum Destination<'a> {
    /// The board of the input's cascade.
    Cascade,
    /// The one board of the gate.
    Gate,
    /// The one of the gate's boards that has this join key.
    GateByKey(&'a JoinKey),
}

impl Plan {
    /// The board that gets an input. `joins_uncorrelated` says that an uncorrelated publish has begun the input's
    /// cascade and is on the gate's board.
    pub(crate) fn destination<'a>(
        &self,
        input: &'a GateMatch,
        cascade: &CorrelationId,
        is_uncorrelated: bool,
        joins_uncorrelated: bool,
    ) -> Destination<'a> {
        match (self.shard_scope(input.gate), input.outcome()) {
            _ if cascade.is_rerun() => Destination::Cascade,
            (ShardScope::Cascade, _) | (_, MatchOutcome::Faulted(_)) => Destination::Cascade,
            (ShardScope::Uncorrelated, _) if !is_uncorrelated && !joins_uncorrelated => Destination::Cascade,
            (ShardScope::Key, MatchOutcome::Keyed(key)) => Destination::GateByKey(key),
            _ => Destination::Gate,
        }
    }

    /// Whether this gate pairs uncorrelated publishes with each other, on a board of its own.
    pub(crate) fn pairs_uncorrelated_publishes(&self, gate: GateId) -> bool {
        self.shard_scope(gate) == ShardScope::Uncorrelated
    }

    /// Whether a cycle through this gate leads over several boards, so that none of them can count its iterations.
    pub(crate) fn splits_cycles(&self, gate: GateId) -> bool {
        self.shard_scope(gate) != ShardScope::Cascade
    }

    /// Applies the breaker to a run at a gate that splits cycles, given the agent's `earlier` re-entries in its
    /// cascade.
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

    /// Flags the stalls whose missing input waits in another cascade, which no single board can know.
    pub(crate) fn flag_inputs_in_other_cascades(&self, stalls: &mut [Stall<ArtifactId>]) {
        let mut holders = HashMap::<_, usize>::default();
        for stall in stalls.iter().filter(|stall| matches!(stall.reason, WaitReason::Lacks { .. })) {
            for (name, _) in &stall.holds {
                *holders.entry((stall.gate, *name)).or_default() += 1;
            }
        }
        for Stall { gate, cascade, holds, reason, .. } in stalls {
            if let WaitReason::Lacks { types, in_another_cascade } = reason
                && self.gates[*gate].spec.pairing == Pairing::Cascade
                && !cascade.is_rerun()
                && !cascade.is_call()
            {
                let own = |name| usize::from(holds.iter().any(|(held, _)| *held == name));
                let elsewhere = |name| holders.get(&(*gate, name)).is_some_and(|holders| *holders > own(name));
                *in_another_cascade |= types.iter().any(|(name, _)| elsewhere(*name));
            }
        }
    }

    fn shard_scope(&self, gate: GateId) -> ShardScope {
        let gate = &self.gates[gate];
        match gate.spec.pairing {
            _ if self.limits.is_isolated || self.agents[gate.agent].workflow != WorkflowId::OUTERMOST => {
                ShardScope::Cascade
            }
            _ if gate.spec.batch.is_some() => ShardScope::All,
            _ if gate.group_size == 1 && !gate.has_choice => ShardScope::Cascade,
            Pairing::Global | Pairing::Join(Window::Count(_)) => ShardScope::All,
            Pairing::Join(_) => ShardScope::Key,
            Pairing::Cascade if gate.pairs_uncorrelated => ShardScope::Uncorrelated,
            Pairing::Cascade => ShardScope::Cascade,
        }
    }

    /// Whether some `all(..)` or `maybe(..)` waits for the runs of this gate.
    pub(crate) fn feeds_a_collector(&self, gate: GateId) -> bool {
        let agent = &self.agents[self.gates[gate].agent];
        !agent.feeds.is_empty() || !agent.feeds_choices.is_empty()
    }

    /// Whether an `all(..)` waits for this input for as long as this gate holds it.
    pub(crate) fn is_awaited_by_collector(&self, gate: GateId, input: &impl ArtifactRef) -> bool {
        self.shard_scope(gate) == ShardScope::Uncorrelated
            && self.is_watched_for_publishes(gate)
            && !input.lineage().branches.is_format_1()
    }

    /// Whether an `all(..)` or a `maybe(..)` downstream waits while this gate lacks an outside publish.
    pub(super) fn is_watched_for_publishes(&self, gate: GateId) -> bool {
        let agent = &self.agents[self.gates[gate].agent];
        let collectors = agent.feeds.iter().map(|feed| (feed.gate, None));
        let choices = agent.feeds_choices.iter().map(|feed| (feed.gate, Some(feed.slot)));
        collectors.chain(choices).any(|(watcher, slot)| self.gates[watcher].gates_awaited_by(slot).contains(&gate))
    }
}

impl<T: ArtifactRef> Board<T> {
    /// A board that records which cascades have [`changed`](Self::changed).
    pub(crate) fn tracking_changes(plan: Arc<Plan>) -> Self {
        Self { changed: Some(BTreeSet::new()), replays_format_3: true, ..Self::new(plan) }
    }

    /// Ends the rules of format 3, with which such a board begins because its history may be that old.
    pub(crate) fn leave_format_3(&mut self) {
        self.replays_format_3 = false;
    }

    pub(crate) fn agent_of(&self, gate: GateId) -> AgentId {
        self.plan.gates[gate].agent
    }

    /// The cascades that have changed while they had no run. The driver removes those that it has dealt with.
    pub(crate) fn changed(&mut self) -> &mut BTreeSet<CorrelationId> {
        self.changed.get_or_insert_default()
    }

    /// The unfinished cascades, in no order.
    pub(crate) fn unfinished(&self) -> impl ExactSizeIterator<Item = &CorrelationId> {
        self.cascades.keys()
    }

    /// Starts a run on inputs that another board has paired.
    pub(crate) fn adopt(&mut self, now: Time, start: Start<T>) {
        self.step(now, |board| board.launch(UpstreamWork::Run(start.gate), start));
    }

    /// Records an uncorrelated publish that waits on its gate's own board.
    pub(crate) fn hold_elsewhere(&mut self, now: Time, artifact: T, gate_match: GateMatch) {
        self.step(now, |board| {
            let seq = board.next_seq();
            board.hold(Input { artifact, seq, is_uncorrelated: true, gate_match }, Location::Elsewhere);
        });
    }

    /// Records that the gate's own board has released `artifact`. That matters only if it is the uncorrelated publish.
    pub(crate) fn release_elsewhere(&mut self, now: Time, gate: GateId, artifact: &T) {
        self.step(now, |board| {
            if let Some(root) = board.uncorrelated_root(gate, &artifact.lineage().cascade)
                && board.held[root].input.artifact.fingerprint() == artifact.fingerprint()
            {
                board.release(root);
            }
        });
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The lowest rank among the agents that have a partial batch.
    pub(crate) fn batch_rank(&self) -> Option<usize> {
        self.batches.keys().map(|(gate, ..)| self.plan.agents[self.plan.gates[*gate].agent].rank).min()
    }
}
