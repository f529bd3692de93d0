//! `all(T)`: fires once nothing in flight can still yield a `T` for the group that waits.
//!
//! Whatever could is a *source*: an upstream run, an embargoed input, or an armed `all` gate upstream. An armed group
//! watches one source that fits its branch, and looks for another when that one ends. With none left, it watches an
//! upstream gate that waits for somebody outside, if `asking` finds one.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::holding::{GroupKey, GroupState, HeldKey, Place};
use super::line::{Entry, Fit, Line};
use super::lineage::{Role, Side};
use super::plan::{Bond, Feed, Plan};
use super::{AgentId, Board, Effect, GateId, Input, Inputs, Seq, Token, Verdict};
use crate::data::lineage::Trail;

/// The state of one `all` gate in one cascade.
pub(super) struct Gather<T> {
    /// By slot. They stay after a firing, since one `T` may belong to several groups.
    pub(super) collectable: Vec<Line<(T, HeldKey)>>,
    /// Each with the armed groups that watch it.
    pub(super) sources: Line<Vec<GroupKey>>,
    pub(super) failures: Line<AgentId>,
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
        Upstream::Input(self.verdict.gate, self.verdict.slot)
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
        let collectable = (0..slots).map(|_| Line::default()).collect();
        Self { collectable, sources: Line::default(), failures: Line::default() }
    }
}

impl<T: Token> Board<T> {
    fn gather(&mut self, gate: GateId, trail: &Trail) -> &mut Gather<T> {
        let slots = self.plan.gates[gate].spec.slots.len();
        self.cascade_mut(&trail.cascade).rare().gathers.entry(gate).or_insert_with(|| Gather::new(slots))
    }

    fn feeds_of(&self, upstream: Upstream) -> Vec<Feed> {
        if self.plan.gathers { upstream.feeds(&self.plan).collect() } else { Vec::new() }
    }

    pub(super) fn add_source(&mut self, upstream: Upstream, trail: &Arc<Trail>) -> Source {
        let seq = self.next_seq();
        for Feed { gate, .. } in self.feeds_of(upstream) {
            let branch = (!self.plan.gates[gate].awaits_every_branch).then(|| trail.clone());
            let role = if matches!(upstream, Upstream::Run(_)) { Role::Run } else { Role::Descendant };
            let source = Entry { seq, trail: branch, role, tenant: None, value: Vec::new() };
            self.gather(gate, trail).sources.insert(source);
        }
        Source { seq, upstream }
    }

    pub(super) fn remove_source(&mut self, Source { seq, upstream }: Source, trail: &Trail, failed: bool) {
        let agent = self.plan.gates[upstream.gate()].agent;
        self.end_source(seq, upstream, trail, failed.then_some(agent));
    }

    fn end_source(&mut self, seq: Seq, upstream: Upstream, trail: &Trail, failed: Option<AgentId>) {
        for Feed { gate, bond } in self.feeds_of(upstream) {
            let gather = self.gather(gate, trail);
            let Some(source) = gather.sources.remove(seq) else { continue };
            if let Some(agent) = failed.filter(|_| bond == Bond::Required) {
                let role = Role::Descendant;
                gather.failures.insert(Entry { seq, trail: source.trail, role, tenant: None, value: agent });
            }
            self.to_recheck.extend(source.value);
        }
    }

    /// Takes back one failure of `upstream`, and arms the groups of its cascade that are blocked again.
    pub(super) fn pardon(&mut self, upstream: Upstream, trail: &Arc<Trail>) {
        let agent = self.plan.gates[upstream.gate()].agent;
        for Feed { gate, .. } in self.feeds_of(upstream) {
            let failures = &mut self.gather(gate, trail).failures;
            let is_it =
                |it: &&Entry<AgentId>| it.value == agent && it.trail.as_ref().is_none_or(|failed| failed == trail);
            let fit = Fit::beside(Side::new(&trail.marks, Role::Descendant), None);
            let seq = failures.fitting(&fit, 0).find(is_it).map(|failure| failure.seq);
            seq.into_iter().for_each(|seq| drop(failures.remove(seq)));
        }
        for held in self.cascade_mut(&trail.cascade).held.clone() {
            let Some(&Place::Group(key)) = self.held.get(held).map(|held| &held.place) else { continue };
            let GroupState::Blocked { trail, source: Source { seq, upstream }, .. } = &self.groups[key].state else {
                continue;
            };
            let (trail, seq, upstream) = (trail.clone(), *seq, *upstream);
            self.feeds_of(upstream).iter().for_each(|feed| drop(self.gather(feed.gate, &trail).failures.remove(seq)));
            self.groups[key].state = GroupState::Armed { source: self.add_source(upstream, &trail), trail };
            self.to_recheck.push_back(key);
        }
    }

    pub(super) fn add_collectable(&mut self, input: Input<T>) {
        let copy = Input { token: input.token.clone(), verdict: input.verdict.clone(), ..input };
        let held = self.hold(input, Place::Collectable);
        self.keep_collected(&copy, held);
    }

    pub(super) fn keep_collected(&mut self, input: &Input<T>, held: HeldKey) {
        let Input { token, seq, verdict, .. } = input;
        let trail = Some(self.plan.entering(verdict.gate, verdict.slot, token).into_owned());
        let tenant = verdict.tenant().cloned();
        let entry = Entry { seq: *seq, trail, role: input.role(), tenant, value: (token.clone(), held) };
        self.gather(verdict.gate, token.trail()).collectable[verdict.slot].insert(entry);
    }

    /// Lets go of all that the gates of one cascade have collected.
    pub(super) fn drop_gathers(&mut self, gathers: HashMap<GateId, Gather<T>>) {
        for (gate, gather) in BTreeMap::from_iter(gathers) {
            for line in &gather.collectable {
                self.effects
                    .extend(line.fitting(&Fit::default(), 0).map(|it| Effect::Dropped(gate, it.value.0.clone())));
            }
        }
    }

    pub(super) fn remove_collectable(&mut self, input: &Input<T>) {
        self.gather(input.verdict.gate, input.token.trail()).collectable[input.verdict.slot].remove(input.seq);
    }

    pub(super) fn arm(&mut self, inputs: Inputs<T>) {
        let trail = self.merged_trail(&inputs, &[]);
        let source = self.add_source(Upstream::Armed(inputs[0].verdict.gate), &trail);
        let group = self.hold_group(inputs, GroupState::Armed { trail, source });
        self.to_recheck.push_back(group);
    }

    pub(super) fn recheck(&mut self, key: GroupKey) {
        let Some(group) = self.groups.get(key) else { return };
        let GroupState::Armed { trail, source } = &group.state else { return };
        let (gate, trail, source, tenant) = (group.gate, trail.clone(), *source, group.tenant.clone());
        let fit = Fit::beside(Side::new(&trail.marks, Role::Descendant), tenant.as_deref());
        self.groups[key].asking = None;
        let gather = self.gather(gate, &trail);

        if let Some(awaited) = gather.sources.newest_fitting(&fit).map(|source| source.seq) {
            gather.sources.get_mut(awaited).into_iter().for_each(|watchers| watchers.push(key));
        } else if let Some(agent) = gather.failures.newest_fitting(&fit).map(|failure| failure.value) {
            self.groups[key].state = GroupState::Blocked { agent, trail: trail.clone(), source };
            self.end_source(source.seq, source.upstream, &trail, Some(agent));
        } else if !self.await_answer(key, &trail, &fit) {
            let mut collected = Vec::new();
            for (slot, line) in self.gather(gate, &trail).collectable.iter().enumerate() {
                collected.extend(line.fitting(&fit, 0).map(|Entry { seq, tenant, value: (token, held), .. }| {
                    let verdict = Verdict::new(gate, slot, tenant.clone(), super::Finding::Accepted);
                    (*held, Input { token: token.clone(), seq: *seq, plain: false, verdict })
                }));
            }
            collected.iter().for_each(|(held, _)| drop(self.release(*held)));
            let paired = self.release_group(key);
            self.start_for_each_tenant(&paired, &collected.into_iter().map(|(_, input)| input).collect::<Vec<_>>());
        }
    }

    /// A group with no tenant may have collected from several, and a run serves only one.
    fn start_for_each_tenant(&mut self, paired: &[Input<T>], collected: &[Input<T>]) {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        collected
            .iter()
            .for_each(|input| by_tenant.entry(input.verdict.tenant().map(|tenant| &**tenant)).or_default().push(input));
        let shared = by_tenant.remove(&None).unwrap_or_default();
        if by_tenant.is_empty() {
            by_tenant.insert(None, Vec::new());
        }
        for mut own in by_tenant.into_values() {
            own.extend(&shared);
            own.sort_by_key(|input| (input.verdict.slot, input.seq));
            for slot in own.chunk_by_mut(|a, b| a.verdict.slot == b.verdict.slot) {
                self.plan.sort_by_branch(slot, |input| &input.token.trail().marks);
            }
            self.start_with_collected(paired, &own);
        }
    }
}
