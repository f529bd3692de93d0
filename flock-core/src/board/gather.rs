//! `all(T)`: fires once nothing in flight can still yield a `T` for the group that waits.
//!
//! Whatever could is a *source*: an upstream run, an embargoed input, or an armed `all` gate upstream. An armed group
//! watches one source that fits its branch, and looks for another when that one ends. With none left, it watches an
//! upstream gate that waits for somebody outside, if `asking` finds one.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::lineage::{Role, Side};
use super::plan::{Bond, Feed, Plan};
use super::queue::{Entry, Fit, IndexedQueue};
use super::waiting_inputs::{GroupKey, GroupState, HeldKey, Location};
use super::{AgentId, ArtifactRef, Board, Effect, GateId, GateMatch, Input, Inputs, Seq};
use crate::data::lineage::Lineage;

/// The state of one `all` gate in one cascade.
pub(super) struct Gather<T> {
    /// By slot. They stay after a firing, since one `T` may belong to several groups.
    pub(super) collectable: Vec<IndexedQueue<(T, HeldKey)>>,
    /// Each with the armed groups that watch it.
    pub(super) sources: IndexedQueue<Vec<GroupKey>>,
    pub(super) failures: IndexedQueue<AgentId>,
}

/// Says which `all` gates some work feeds.
#[derive(Clone, Copy)]
pub(super) enum Upstream {
    Run(GateId),
    Armed(GateId),
    /// An input that has yet to reach this slot.
    Input(GateId, usize),
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) seq: Seq,
    pub(super) upstream: Upstream,
}

impl<T> Input<T> {
    pub(super) fn upstream(&self) -> Upstream {
        Upstream::Input(self.gate_match.gate, self.gate_match.slot)
    }
}

impl Upstream {
    pub(super) fn gate(self) -> GateId {
        let (Self::Run(gate) | Self::Armed(gate) | Self::Input(gate, _)) = self;
        gate
    }

    fn feeds(self, plan: &Plan) -> impl Iterator<Item = Feed> {
        let gate = &plan.gates[self.gate()];
        let own = if let Self::Input(_, slot) = self { Bond::of(gate.spec.slots[slot].take) } else { None };
        // Two armed gates that each waited for the other's failure would wait for ever.
        let counts = move |feed: &Feed| feed.bond != Bond::ThroughFailure || !matches!(self, Self::Armed(_));
        let downstream = plan.agents[gate.agent].feeds.iter().copied().filter(counts);
        downstream.chain(own.map(|bond| Feed { gate: self.gate(), bond }))
    }
}

impl<T> Gather<T> {
    fn new(slots: usize) -> Self {
        let collectable = (0..slots).map(|_| IndexedQueue::default()).collect();
        Self { collectable, sources: IndexedQueue::default(), failures: IndexedQueue::default() }
    }
}

impl<T: ArtifactRef> Board<T> {
    fn gather(&mut self, gate: GateId, lineage: &Lineage) -> &mut Gather<T> {
        let slots = self.plan.gates[gate].spec.slots.len();
        self.cascade_mut(&lineage.cascade).extras().gathers.entry(gate).or_insert_with(|| Gather::new(slots))
    }

    fn feeds_of(&self, upstream: Upstream) -> Vec<Feed> {
        if self.plan.gathers { upstream.feeds(&self.plan).collect() } else { Vec::new() }
    }

    pub(super) fn add_source(&mut self, upstream: Upstream, lineage: &Arc<Lineage>) -> Source {
        let seq = self.next_seq();
        for Feed { gate, .. } in self.feeds_of(upstream) {
            let branch = (!self.plan.gates[gate].awaits_every_branch).then(|| lineage.clone());
            let role = if matches!(upstream, Upstream::Run(_)) { Role::Run } else { Role::Descendant };
            let source = Entry { seq, lineage: branch, role, tenant: None, value: Vec::new() };
            self.gather(gate, lineage).sources.insert(source);
        }
        Source { seq, upstream }
    }

    pub(super) fn remove_source(&mut self, Source { seq, upstream }: Source, lineage: &Lineage, failed: bool) {
        let agent = self.plan.gates[upstream.gate()].agent;
        self.end_source(seq, upstream, lineage, failed.then_some(agent));
    }

    fn end_source(&mut self, seq: Seq, upstream: Upstream, lineage: &Lineage, failed: Option<AgentId>) {
        for Feed { gate, bond } in self.feeds_of(upstream) {
            let gather = self.gather(gate, lineage);
            let Some(source) = gather.sources.remove(seq) else { continue };
            if let Some(agent) = failed.filter(|_| bond == Bond::Required) {
                let role = Role::Descendant;
                gather.failures.insert(Entry { seq, lineage: source.lineage, role, tenant: None, value: agent });
            }
            self.to_recheck.extend(source.value);
        }
    }

    /// Takes back one failure of `upstream`, and arms the groups of its cascade that are blocked again.
    pub(super) fn clear_failure(&mut self, upstream: Upstream, lineage: &Arc<Lineage>) {
        let agent = self.plan.gates[upstream.gate()].agent;
        for Feed { gate, .. } in self.feeds_of(upstream) {
            let failures = &mut self.gather(gate, lineage).failures;
            let is_it =
                |it: &&Entry<AgentId>| it.value == agent && it.lineage.as_ref().is_none_or(|failed| failed == lineage);
            let fit = Fit::beside(Side::new(&lineage.branches, Role::Descendant), None);
            let seq = failures.fitting(&fit, 0).find(is_it).map(|failure| failure.seq);
            seq.into_iter().for_each(|seq| drop(failures.remove(seq)));
        }
        for held in self.cascade_mut(&lineage.cascade).held.clone() {
            let Some(&Location::Group(key)) = self.held.get(held).map(|held| &held.place) else { continue };
            let GroupState::Blocked { lineage, source: Source { seq, upstream }, .. } = &self.groups[key].state else {
                continue;
            };
            let (lineage, seq, upstream) = (lineage.clone(), *seq, *upstream);
            self.feeds_of(upstream).iter().for_each(|feed| drop(self.gather(feed.gate, &lineage).failures.remove(seq)));
            self.groups[key].state = GroupState::Armed { source: self.add_source(upstream, &lineage), lineage };
            self.to_recheck.push_back(key);
        }
    }

    pub(super) fn add_collectable(&mut self, input: Input<T>) {
        let copy = Input { artifact: input.artifact.clone(), gate_match: input.gate_match.clone(), ..input };
        let held = self.hold(input, Location::Collectable);
        self.keep_collected(&copy, held);
    }

    pub(super) fn keep_collected(&mut self, input: &Input<T>, held: HeldKey) {
        let Input { artifact, seq, gate_match, .. } = input;
        let lineage = Some(self.plan.entering(gate_match.gate, gate_match.slot, artifact).into_owned());
        let tenant = gate_match.tenant().cloned();
        let entry = Entry { seq: *seq, lineage, role: input.role(), tenant, value: (artifact.clone(), held) };
        self.gather(gate_match.gate, artifact.lineage()).collectable[gate_match.slot].insert(entry);
    }

    /// Lets go of all that the gates of one cascade have collected.
    pub(super) fn drop_gathers(&mut self, gathers: HashMap<GateId, Gather<T>>) {
        for (gate, gather) in BTreeMap::from_iter(gathers) {
            for queue in &gather.collectable {
                self.effects
                    .extend(queue.fitting(&Fit::default(), 0).map(|it| Effect::Dropped(gate, it.value.0.clone())));
            }
        }
    }

    pub(super) fn remove_collectable(&mut self, input: &Input<T>) {
        self.gather(input.gate_match.gate, input.artifact.lineage()).collectable[input.gate_match.slot]
            .remove(input.seq);
    }

    pub(super) fn arm(&mut self, inputs: Inputs<T>) {
        let lineage = self.merged_lineage(&inputs, &[]);
        let source = self.add_source(Upstream::Armed(inputs[0].gate_match.gate), &lineage);
        let group = self.hold_group(inputs, GroupState::Armed { lineage, source });
        self.to_recheck.push_back(group);
    }

    pub(super) fn recheck(&mut self, key: GroupKey) {
        let Some(group) = self.groups.get(key) else { return };
        let GroupState::Armed { lineage, source } = &group.state else { return };
        let (gate, lineage, source, tenant) = (group.gate, lineage.clone(), *source, group.tenant.clone());
        let fit = Fit::beside(Side::new(&lineage.branches, Role::Descendant), tenant.as_deref());
        self.groups[key].asking = None;
        let gather = self.gather(gate, &lineage);

        if let Some(awaited) = gather.sources.newest_fitting(&fit).map(|source| source.seq) {
            gather.sources.get_mut(awaited).into_iter().for_each(|watchers| watchers.push(key));
        } else if let Some(agent) = gather.failures.newest_fitting(&fit).map(|failure| failure.value) {
            self.groups[key].state = GroupState::Blocked { agent, lineage: lineage.clone(), source };
            self.end_source(source.seq, source.upstream, &lineage, Some(agent));
        } else if !self.await_answer(key, &lineage, &fit) {
            let mut collected = Vec::new();
            for (slot, queue) in self.gather(gate, &lineage).collectable.iter().enumerate() {
                collected.extend(queue.fitting(&fit, 0).map(
                    |Entry { seq, tenant, value: (artifact, held), .. }| {
                        let gate_match = GateMatch::new(gate, slot, tenant.clone(), super::MatchOutcome::Accepted);
                        (*held, Input { artifact: artifact.clone(), seq: *seq, plain: false, gate_match })
                    },
                ));
            }
            collected.iter().for_each(|(held, _)| drop(self.release(*held)));
            let paired = self.release_group(key);
            self.start_for_each_tenant(&paired, &collected.into_iter().map(|(_, input)| input).collect::<Vec<_>>());
        }
    }

    /// A group with no tenant may have collected from several, and a run serves only one.
    fn start_for_each_tenant(&mut self, paired: &[Input<T>], collected: &[Input<T>]) {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        collected.iter().for_each(|input| {
            by_tenant.entry(input.gate_match.tenant().map(|tenant| &**tenant)).or_default().push(input)
        });
        let shared = by_tenant.remove(&None).unwrap_or_default();
        if by_tenant.is_empty() {
            by_tenant.insert(None, Vec::new());
        }
        for mut own in by_tenant.into_values() {
            own.extend(&shared);
            own.sort_by_key(|input| (input.gate_match.slot, input.seq));
            for slot in own.chunk_by_mut(|a, b| a.gate_match.slot == b.gate_match.slot) {
                self.plan.sort_by_branch(slot, |input| &input.artifact.lineage().branches);
            }
            self.start_with_collected(paired, &own);
        }
    }
}
