//! Tracks the work that each `all(..)` must wait for, and the failures that block it.
//!
//! A *source* is work that could still yield an artifact to collect: an upstream run, an embargoed or deferred input,
//! or an armed group upstream.

use std::collections::VecDeque;
use std::sync::Arc;

use super::collect::Collector;
use super::indexed_queue::{Fit, QueueEntry};
use super::lineage::{Side, SideRole};
use super::plan::{Dependency, FedCollector, Plan};
use super::waiting_inputs::{GroupKey, GroupState, Location};
use super::{AgentId, ArtifactRef, Board, GateId, Input, Seq};
use crate::data::lineage::Lineage;

/// A kind of work that an `all(..)` may have to wait for, and the gate where it is.
#[derive(Clone, Copy)]
pub(super) enum UpstreamWork {
    Run(GateId),
    /// A group that waits at another gate, for its `all(..)` or its offers.
    Armed(GateId),
    /// An input that has yet to reach this slot.
    Input(GateId, usize),
}

/// Identifies a source in each collector that it feeds.
#[derive(Clone, Copy)]
pub(super) struct SourceHandle {
    pub(super) seq: Seq,
    pub(super) upstream: UpstreamWork,
}

impl<T> Input<T> {
    pub(super) fn upstream(&self) -> UpstreamWork {
        UpstreamWork::Input(self.gate_match.gate, self.gate_match.slot)
    }
}

impl UpstreamWork {
    pub(super) fn gate(self) -> GateId {
        let (Self::Run(gate) | Self::Armed(gate) | Self::Input(gate, _)) = self;
        gate
    }

    pub(super) fn role(self) -> SideRole {
        if matches!(self, Self::Run(_)) { SideRole::Run } else { SideRole::Descendant }
    }

    /// The collectors that must wait for this work.
    fn feeds(self, plan: &Plan) -> impl Iterator<Item = FedCollector> {
        let gate = &plan.gates[self.gate()];
        let on_own_gate = match self {
            Self::Input(_, slot) => Dependency::of(gate.spec.slots[slot].take),
            Self::Run(_) | Self::Armed(_) => None,
        };
        // Two armed groups that each waited for the other's failure would wait for ever.
        let must_wait =
            move |feed: &FedCollector| feed.dependency != Dependency::ThroughFailure || !matches!(self, Self::Armed(_));
        let downstream = plan.agents[gate.agent].feeds.iter().copied().filter(must_wait);
        downstream.chain(on_own_gate.map(|dependency| FedCollector { gate: self.gate(), dependency }))
    }
}

impl Plan {
    /// Whether any gate waits for work upstream of it.
    fn tracks_sources(&self) -> bool {
        self.has_collector || self.has_choice
    }
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn feeds_of(&self, upstream: UpstreamWork) -> Vec<FedCollector> {
        if self.plan.has_collector { upstream.feeds(&self.plan).collect() } else { Vec::new() }
    }

    /// Makes the collectors downstream of some work wait for it.
    #[inline]
    pub(super) fn add_source(&mut self, upstream: UpstreamWork, lineage: &Arc<Lineage>) -> SourceHandle {
        let seq = self.next_seq();
        if self.plan.tracks_sources() {
            self.begin_source(seq, upstream, lineage);
        }
        SourceHandle { seq, upstream }
    }

    fn begin_source(&mut self, seq: Seq, upstream: UpstreamWork, lineage: &Arc<Lineage>) {
        for FedCollector { gate, .. } in self.feeds_of(upstream) {
            let source_lineage = (!self.plan.gates[gate].awaits_every_branch).then(|| lineage.clone());
            let source =
                QueueEntry { seq, lineage: source_lineage, role: upstream.role(), tenant: None, value: Vec::new() };
            self.collector(gate, lineage).sources.insert(source);
        }
        if self.plan.has_choice {
            self.add_choice_source(seq, upstream, lineage);
        }
    }

    #[inline]
    pub(super) fn remove_source(
        &mut self,
        SourceHandle { seq, upstream }: SourceHandle,
        lineage: &Lineage,
        failed: bool,
    ) {
        if self.plan.tracks_sources() {
            let agent = self.plan.gates[upstream.gate()].agent;
            self.end_source(seq, upstream, lineage, failed.then_some(agent));
        }
    }

    /// Removes a source, and queues the groups that watched it for a check. `failed` is the agent whose failure ended
    /// it.
    pub(super) fn end_source(&mut self, seq: Seq, upstream: UpstreamWork, lineage: &Lineage, failed: Option<AgentId>) {
        for FedCollector { gate, dependency } in self.feeds_of(upstream) {
            let collector = self.collector(gate, lineage);
            let Some(source) = collector.sources.remove(seq) else { continue };
            if let Some(agent) = failed.filter(|_| dependency == Dependency::Required) {
                let role = SideRole::Descendant;
                collector.failures.insert(QueueEntry {
                    seq,
                    lineage: source.lineage,
                    role,
                    tenant: None,
                    value: agent,
                });
            }
            self.to_recheck.extend(source.value);
        }
        if self.plan.has_choice {
            self.end_choice_source(seq, upstream, lineage);
        }
    }

    /// Takes back one failure of `upstream`, and arms the groups again that it has blocked.
    pub(super) fn clear_failure(&mut self, upstream: UpstreamWork, lineage: &Arc<Lineage>) {
        let agent = self.plan.gates[upstream.gate()].agent;
        let mut unblocked = VecDeque::new();
        for FedCollector { gate, .. } in self.feeds_of(upstream) {
            let collector = self.collector(gate, lineage);
            let is_this_failure = |failure: &&QueueEntry<AgentId>| {
                failure.value == agent && failure.lineage.as_ref().is_none_or(|failed| failed == lineage)
            };
            let fit = Fit::beside(Side::new(&lineage.branches, SideRole::Descendant), None);
            let found = collector.failures.fitting(&fit, 0).find(is_this_failure).map(|failure| failure.seq);
            if let Some(seq) = found {
                unblocked.extend(collector.remove_failure(seq));
            }
        }
        if self.replays_format_3 {
            // Every blocked group of the cascade, in the order in which it is held.
            for held in self.cascade_mut(&lineage.cascade).held.clone() {
                if let Some(&Location::Group(key)) = self.held.get(held).map(|held| &held.location) {
                    self.rearm_if_blocked(key);
                }
            }
            return;
        }
        while let Some(key) = unblocked.pop_front() {
            unblocked.extend(self.rearm_if_blocked(key));
        }
    }

    /// Arms a blocked group again, and takes back the failure that it passed on to the collectors downstream. Returns
    /// the groups that this failure has blocked there.
    fn rearm_if_blocked(&mut self, key: GroupKey) -> Vec<GroupKey> {
        let mut unblocked = Vec::new();
        let Some(GroupState::Blocked { lineage, source, .. }) = self.groups.get(key).map(|group| &group.state) else {
            return unblocked;
        };
        let lineage = lineage.clone();
        let SourceHandle { seq, upstream } = *source;
        for feed in self.feeds_of(upstream) {
            unblocked.extend(self.collector(feed.gate, &lineage).remove_failure(seq));
        }
        self.groups[key].state = GroupState::Armed { source: self.add_source(upstream, &lineage), lineage };
        self.to_recheck.push_back(key);
        unblocked
    }

    /// Works out which failure blocks each blocked group, which a stored board does not say.
    #[cfg(feature = "cluster")]
    pub(super) fn index_blocked_groups(&mut self) {
        for (key, group) in &self.groups {
            let GroupState::Blocked { lineage, .. } = &group.state else { continue };
            let extras = self.cascades.get_mut(&lineage.cascade).and_then(|cascade| cascade.extras.as_mut());
            let Some(collector) = extras.and_then(|extras| extras.collectors.get_mut(&group.gate)) else { continue };
            let fit = Fit::beside(Side::new(&lineage.branches, SideRole::Descendant), group.tenant.as_deref());
            if let Some(failure) = collector.failures.newest_fitting(&fit) {
                collector.blocked.entry(failure.seq).or_default().push(key);
            }
        }
    }
}

impl<T> Collector<T> {
    /// Returns the groups that the failure has blocked.
    fn remove_failure(&mut self, seq: Seq) -> Vec<GroupKey> {
        self.failures.remove(seq);
        self.blocked.remove(&seq).unwrap_or_default()
    }
}
