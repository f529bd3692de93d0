//! `all(T)`: fires once no unfinished work can still yield a `T` for the armed group.
//!
//! An armed group watches one source that fits its branch (see `collect_sources`), and looks for another when that one
//! ends. With none left, it watches an upstream gate that waits for a publish, if `awaited_publishes` finds one.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::collect_sources::UpstreamWork;
use super::indexed_queue::{Fit, IndexedQueue, QueueEntry};
use super::lineage::{Side, SideRole};
use super::waiting_inputs::{GroupKey, GroupState, HeldKey, Location};
use super::{AgentId, ArtifactRef, Board, Effect, GateId, GateMatch, Input, Inputs, MatchOutcome, Seq};
use crate::data::lineage::Lineage;

/// The state of one `all` gate in one cascade.
pub(super) struct Collector<T> {
    /// The inputs to collect, by slot. They stay after a firing, since one `T` may belong to several groups.
    pub(super) collectable: Vec<IndexedQueue<(T, HeldKey)>>,
    /// The unfinished upstream work, each with the armed groups that watch it.
    pub(super) sources: IndexedQueue<Vec<GroupKey>>,
    /// The upstream work that has failed, each with its agent.
    pub(super) failures: IndexedQueue<AgentId>,
    /// The blocked groups, each under one of the `failures` that block it. May have stale keys.
    pub(super) blocked: HashMap<Seq, Vec<GroupKey>>,
}

impl<T> Collector<T> {
    fn new(slots: usize) -> Self {
        let collectable = (0..slots).map(|_| IndexedQueue::default()).collect();
        Self {
            collectable,
            sources: IndexedQueue::default(),
            failures: IndexedQueue::default(),
            blocked: HashMap::default(),
        }
    }
}

impl<T: ArtifactRef> Board<T> {
    /// The collector of `gate` in the lineage's cascade, created if need be.
    pub(super) fn collector(&mut self, gate: GateId, lineage: &Lineage) -> &mut Collector<T> {
        let slots = self.plan.gates[gate].spec.slots.len();
        self.cascade_mut(&lineage.cascade).extras().collectors.entry(gate).or_insert_with(|| Collector::new(slots))
    }

    /// Holds an input of an `all(..)` slot until a group collects it.
    pub(super) fn add_collectable(&mut self, input: Input<T>) {
        let copy = Input { artifact: input.artifact.clone(), gate_match: input.gate_match.clone(), ..input };
        let held = self.hold(input, Location::Collectable);
        self.index_collectable(&copy, held);
    }

    /// Adds an input to its collector. `held` is stale once a firing has collected the input.
    pub(super) fn index_collectable(&mut self, input: &Input<T>, held: HeldKey) {
        let Input { artifact, seq, gate_match, .. } = input;
        let lineage = Some(self.plan.lineage_in_slot(gate_match.gate, gate_match.slot, artifact).into_owned());
        let tenant = gate_match.tenant().cloned();
        let entry = QueueEntry { seq: *seq, lineage, role: input.role(), tenant, value: (artifact.clone(), held) };
        self.collector(gate_match.gate, artifact.lineage()).collectable[gate_match.slot].insert(entry);
    }

    /// Drops every input in the collectors of one cascade, in the order of the gates.
    pub(super) fn drop_collectors(&mut self, collectors: HashMap<GateId, Collector<T>>) {
        for (gate, collector) in BTreeMap::from_iter(collectors) {
            for queue in &collector.collectable {
                for QueueEntry { value: (artifact, _), .. } in queue.fitting(&Fit::default(), 0) {
                    self.effects.push_back(Effect::Dropped(gate, artifact.clone()));
                }
            }
        }
    }

    pub(super) fn remove_collectable(&mut self, input: &Input<T>) {
        let collector = self.collector(input.gate_match.gate, input.artifact.lineage());
        collector.collectable[input.gate_match.slot].remove(input.seq);
    }

    /// Holds a group until its `all(..)` is complete. Meanwhile the group is a source for the collectors downstream.
    pub(super) fn arm(&mut self, inputs: Inputs<T>) {
        let lineage = self.merged_lineage(&inputs, &[]);
        let source = self.add_source(UpstreamWork::Armed(inputs[0].gate_match.gate), &lineage);
        let group = self.hold_group(inputs, GroupState::Armed { lineage, source });
        self.to_recheck.push_back(group);
    }

    /// Fires an armed group, unless it must wait for a source or a publish, or a failure or a loss is in its way.
    pub(super) fn recheck(&mut self, key: GroupKey) {
        let Some(group) = self.groups.get(key) else { return };
        if let GroupState::Choosing(_) = group.state {
            return self.recheck_choice(key);
        }
        let GroupState::Armed { lineage, source } = &group.state else { return };
        let gate = group.gate;
        let lineage = lineage.clone();
        let source = *source;
        let tenant = group.tenant.clone();
        let fit = Fit::beside(Side::new(&lineage.branches, SideRole::Descendant), tenant.as_deref());
        self.groups[key].watched_gate = None;
        if self.has_loss_for(gate, &lineage) {
            return self.expire_incomplete(key, &lineage);
        }
        let collector = self.collector(gate, &lineage);

        if let Some(awaited) = collector.sources.newest_fitting(&fit).map(|source| source.seq) {
            if let Some(watchers) = collector.sources.get_mut(awaited) {
                watchers.push(key);
            }
        } else if let Some(&QueueEntry { seq, value: agent, .. }) = collector.failures.newest_fitting(&fit) {
            collector.blocked.entry(seq).or_default().push(key);
            self.groups[key].state = GroupState::Blocked { agent, lineage: lineage.clone(), source };
            self.end_source(source.seq, source.upstream, &lineage, Some(agent));
        } else if !self.watch_gate_awaiting_publish(key, None, &lineage, &fit) {
            let collected = self.collect(gate, &lineage, &fit);
            let paired = self.release_group(key);
            self.start_for_each_tenant(&paired, &collected);
        }
    }

    /// Copies the inputs that fit out of a collector. They stay there for other groups, but are no longer held.
    fn collect(&mut self, gate: GateId, lineage: &Lineage, fit: &Fit<'_>) -> Vec<Input<T>> {
        let mut collected = Vec::new();
        for (slot, queue) in self.collector(gate, lineage).collectable.iter().enumerate() {
            for QueueEntry { seq, tenant, value: (artifact, held), .. } in queue.fitting(fit, 0) {
                let gate_match = GateMatch::new(gate, slot, tenant.clone(), MatchOutcome::Accepted);
                let input = Input { artifact: artifact.clone(), seq: *seq, is_uncorrelated: false, gate_match };
                collected.push((*held, input));
            }
        }
        for (held, _) in &collected {
            self.release(*held);
        }
        collected.into_iter().map(|(_, input)| input).collect()
    }

    /// Starts one run for each tenant among `collected`. A group without a tenant may have collected from several.
    fn start_for_each_tenant(&mut self, paired: &[Input<T>], collected: &[Input<T>]) {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        for input in collected {
            let tenant = input.gate_match.tenant().map(|tenant| &**tenant);
            by_tenant.entry(tenant).or_default().push(input);
        }
        let without_tenant = by_tenant.remove(&None).unwrap_or_default();
        if by_tenant.is_empty() {
            by_tenant.insert(None, Vec::new());
        }
        for mut own in by_tenant.into_values() {
            own.extend(&without_tenant);
            own.sort_by_key(|input| (input.gate_match.slot, input.seq));
            for slot in own.chunk_by_mut(|a, b| a.gate_match.slot == b.gate_match.slot) {
                self.plan.sort_by_branch(slot, |input| &input.artifact.lineage().branches);
            }
            self.start_with_collected(paired, &own);
        }
    }
}
