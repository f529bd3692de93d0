//! What the board needs to know of the workflow, worked out once.

use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::descent::passes_branches_on;
use super::lineage::MarkedTypes;
use super::slots::{Links, SlotPlan};
use crate::base::const_text::hash_name;
use crate::data::types::TypeInfo;
use crate::spec::wiring::can_feed;
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};
use crate::{FlockType, WorkflowError};

pub(crate) type AgentId = usize;
pub(crate) type GateId = usize;

#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) max_agent_iterations: u32,
    pub(crate) max_waiting: Option<usize>,
    pub(crate) max_wait: Option<Duration>,
    /// No gate reaches across cascades, as in an application.
    pub(crate) is_isolated: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) gates: Vec<GatePlan>,
    pub(crate) agents: Vec<AgentPlan>,
    pub(crate) limits: Limits,
    /// Some gate has an `all(..)`.
    pub(super) gathers: bool,
    pub(super) marked: MarkedTypes,
}

pub(crate) struct GatePlan {
    pub(crate) agent: AgentId,
    pub(crate) spec: &'static GateSpec,
    /// How many artifacts pair into one group.
    pub(super) group_size: usize,
    /// It has an `all(..)`.
    pub(crate) gathers: bool,
    /// No agent publishes any of its types, so plain publishes pair with each other.
    pub(super) open: bool,
    /// A count gate upstream merges branches, so work on any branch may still yield what it collects.
    pub(super) awaits_every_branch: bool,
    /// It has several types, and no `join` or `scope`.
    pub(super) pairs_by_lineage: bool,
    pub(super) slots: Vec<SlotPlan>,
    /// The gates upstream of its `all(..)` that may wait for somebody outside.
    pub(super) asking: Vec<GateId>,
}

pub(crate) struct AgentPlan {
    pub(crate) gates: Range<GateId>,
    pub(super) name_hash: u64,
    pub(super) cycle: Option<u64>,
    /// An agent has a higher rank than those upstream of it, unless they share a cycle.
    pub(super) rank: usize,
    pub(super) feeds: Vec<Feed>,
}

/// An `all` gate that must wait for some work.
#[derive(Clone, Copy)]
pub(super) struct Feed {
    pub(super) gate: GateId,
    pub(super) bond: Bond,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bond {
    /// The work leads there only by failing, through a handler of `WorkflowError`.
    ThroughFailure,
    Partial,
    /// If the work fails, the gate does not fire.
    Required,
}

impl Bond {
    pub(super) fn of(take: Take) -> Option<Self> {
        match take {
            Take::Count(_) => None,
            Take::All { partial: true } => Some(Self::Partial),
            Take::All { partial: false } => Some(Self::Required),
        }
    }
}

impl Plan {
    /// `inputs` are the types that a workflow declares as such.
    pub(crate) fn new(specs: &[AgentSpec<'_>], inputs: &[&'static TypeInfo], limits: Limits) -> Self {
        let mut publishers = HashMap::<u64, Vec<_>>::default();
        for (agent, spec) in specs.iter().enumerate() {
            spec.outputs
                .iter()
                .for_each(|output| publishers.entry(output.info.name_hash).or_default().push((agent, output)));
        }
        let mut plan = Self { limits, ..Self::default() };
        let mut fillers: Vec<Vec<Vec<AgentId>>> = Vec::new();
        let mut makers: Vec<Vec<Vec<AgentId>>> = Vec::new();
        let mut upstream = vec![Vec::new(); specs.len()];
        let mut branches_from = upstream.clone();
        for (agent, spec) in specs.iter().enumerate() {
            let first = plan.gates.len();
            for gate in spec.gates.iter().chain(spec.schedule.map(|_| crate::spec::tick::GATE)) {
                let by_slot = gate.slots.iter().map(|slot| {
                    let candidates = publishers.get(&slot.info.name_hash).into_iter().flatten();
                    let able =
                        candidates.filter(|(producer, output)| can_feed(&specs[*producer], output, spec, gate, slot));
                    let answers =
                        gate.when.iter().filter_map(|when| publishers.get(&when.question.name_hash)).flatten();
                    let is_about = |gate: &GateSpec| gate.slots[0].info.name_hash == slot.info.name_hash;
                    let deciders = answers.filter(|(decider, _)| specs[*decider].gates.iter().any(is_about));
                    able.chain(deciders).map(|(producer, _)| *producer).collect::<Vec<_>>()
                });
                fillers.push(by_slot.collect());
                let of_type = gate.slots.iter().map(|slot| publishers.get(&slot.info.name_hash).into_iter().flatten());
                makers.push(of_type.map(|outputs| outputs.map(|(producer, _)| *producer).collect()).collect());
                for (slot, fillers) in gate.slots.iter().zip(&fillers[plan.gates.len()]) {
                    upstream[agent].extend(fillers);
                    branches_from[agent].extend(fillers.iter().filter(|_| passes_branches_on(spec, gate, slot)));
                }
                let published =
                    |type_hash| type_hash == WorkflowError::INFO.name_hash || publishers.contains_key(&type_hash);
                let may_open = !limits.is_isolated && !gate.slots.iter().any(|slot| published(slot.info.name_hash));
                plan.gates.push(GatePlan::new(agent, gate, may_open));
            }
            let gates = first..plan.gates.len();
            plan.agents.push(AgentPlan {
                gates,
                name_hash: hash_name(spec.name),
                cycle: None,
                rank: 0,
                feeds: Vec::new(),
            });
        }
        plan.gathers = plan.gates.iter().any(|gate| gate.gathers);
        plan.find_cycles(&upstream);
        for (gate, fillers) in fillers.iter().enumerate() {
            plan.find_feeds(gate, fillers, &upstream, specs);
        }
        plan.plan_slots(&Links {
            specs,
            inputs,
            fillers: &fillers,
            publishers: &makers,
            upstream: &upstream,
            branches_from: &branches_from,
        });
        plan.marked = MarkedTypes::new(&plan, specs);
        plan
    }

    /// Whether a failure of this agent keeps some `all(..)` from firing.
    pub(crate) fn blocks_on_failure(&self, agent: AgentId) -> bool {
        self.agents[agent].feeds.iter().any(|feed| feed.bond == Bond::Required)
    }

    /// Kosaraju's algorithm, which finds the strongly connected components with upstream ones first.
    fn find_cycles(&mut self, upstream: &[Vec<AgentId>]) {
        let mut downstream = vec![Vec::new(); upstream.len()];
        for (agent, producers) in upstream.iter().enumerate() {
            producers.iter().for_each(|&producer| downstream[producer].push(agent));
        }
        let mut seen = HashSet::default();
        let finished = post_order(0..upstream.len(), &downstream, &mut seen);
        seen.clear();
        for (rank, &root) in finished.iter().rev().enumerate() {
            let members = post_order([root], upstream, &mut seen);
            let is_cycle = members.len() > 1 || upstream[root].contains(&root);
            let cycle = members.iter().map(|&agent| self.agents[agent].name_hash).min().filter(|_| is_cycle);
            for agent in members {
                (self.agents[agent].cycle, self.agents[agent].rank) = (cycle, rank);
            }
        }
    }

    fn find_feeds(
        &mut self,
        gate: GateId,
        fillers: &[Vec<AgentId>],
        upstream: &[Vec<AgentId>],
        specs: &[AgentSpec<'_>],
    ) {
        let is_error = |type_hash| type_hash == WorkflowError::INFO.name_hash;
        let mut bonds = HashMap::<AgentId, Bond>::default();
        for (slot, fillers) in self.gates[gate].spec.slots.iter().zip(fillers) {
            let Some(bond) = Bond::of(slot.take) else { continue };
            let mut fed_by_failures = is_error(slot.info.name_hash);
            for agent in post_order(fillers.iter().copied(), upstream, &mut HashSet::default()) {
                bonds.entry(agent).and_modify(|known| *known = bond.max(*known)).or_insert(bond);
                for slot in specs[agent].gates.iter().flat_map(|gate| gate.slots) {
                    fed_by_failures |= is_error(slot.info.name_hash);
                    self.gates[gate].awaits_every_branch |= matches!(slot.take, Take::Count(2..));
                }
            }
            for agent in (0..specs.len()).filter(|&agent| fed_by_failures && agent != self.gates[gate].agent) {
                bonds.entry(agent).or_insert(Bond::ThroughFailure);
            }
        }
        for (agent, bond) in bonds {
            self.agents[agent].feeds.push(Feed { gate, bond });
        }
    }
}

impl GatePlan {
    fn new(agent: AgentId, spec: &'static GateSpec, may_open: bool) -> Self {
        let gathers = spec.slots.iter().any(|slot| matches!(slot.take, Take::All { .. }));
        Self {
            agent,
            spec,
            group_size: spec.slots.iter().map(|slot| slot.take.paired()).sum(),
            gathers,
            open: spec.pairing == Pairing::Cascade && !gathers && may_open,
            awaits_every_branch: false,
            pairs_by_lineage: spec.pairing == Pairing::Cascade && spec.slots.len() > 1,
            slots: Vec::new(),
            asking: Vec::new(),
        }
    }
}

impl Take {
    /// How many artifacts of this slot pair into one group.
    pub(super) fn paired(self) -> usize {
        if let Self::Count(count) = self { count } else { 0 }
    }
}

/// The agents not yet `seen` that `roots` lead to, each after those that it leads to. A long chain needs no deep stack.
pub(super) fn post_order(
    roots: impl IntoIterator<Item = AgentId>,
    edges: &[Vec<AgentId>],
    seen: &mut HashSet<AgentId>,
) -> Vec<AgentId> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        if seen.insert(root) {
            path.push((root, edges[root].iter()));
        }
        while let Some((agent, next)) = path.last_mut() {
            match next.find(|next| seen.insert(**next)) {
                Some(&next) => path.push((next, edges[next].iter())),
                None => {
                    order.push(*agent);
                    path.pop();
                }
            }
        }
    }
    order
}
