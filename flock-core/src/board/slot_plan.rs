//! Works out which agents and publishes can reach each slot of a gate, and by which routes.

use std::sync::Arc;

use foldhash::HashSet;

use super::plan::{GatePlan, post_order};
use super::{AgentId, GateId, Plan};
use crate::data::bits::BitSet;
use crate::data::lineage::EXTERNAL_PRODUCER;
use crate::data::types::TypeInfo;
use crate::spec::wiring::takes_external;
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec, Take, WorkflowSpec};
use crate::{FlockType, WorkflowError};

/// All fields but `barred` are set only at gates where inputs wait for others of their cascade.
#[derive(Default)]
pub(super) struct SlotPlan {
    /// The producers of the slot's type whose artifacts it does not take, by name hash.
    pub(super) barred: Option<Arc<Vec<u64>>>,
    /// The agents that lead to the slot.
    pub(super) upstream: BitSet,
    /// The upstream agents whose outputs' branches reach the slot, since no `all(..)` or shared batch output lies
    /// between.
    pub(super) passing_branches: BitSet,
    /// Whether the slot expects publishes: no agent can fill it, or the workflow names its type as an input.
    pub(super) is_from_outside: bool,
    /// Whether a publish can reach the slot without also matching a gate that leads to its partners.
    pub(super) may_come_alone: bool,
    /// Whether no other gate that leads to the slot's partners takes publishes of its type at all.
    pub(super) is_only_route: bool,
    /// Whether an offer may come to this `maybe(..)` or `first(..)` when no work of its cascade leads there: from
    /// outside, at a `join`, or by way of a gate that mixes cascades or takes publishes of its own.
    pub(super) is_unannounced: bool,
    /// The gates upstream of this `maybe(..)` that may wait for an outside publish.
    pub(super) gates_awaiting_publish: Vec<GateId>,
}

/// The edges of the wiring, as `Plan::new` has found them.
pub(super) struct WiringLinks<'a> {
    pub(super) specs: &'a [AgentSpec<'a>],
    /// For each agent, what its workflow declares.
    pub(super) workflows: &'a [Option<&'a WorkflowSpec>],
    /// For each gate and slot, the agents that can fill it.
    pub(super) fillers: &'a [Vec<Vec<AgentId>>],
    /// For each gate and slot, the agents that publish its type.
    pub(super) publishers: &'a [Vec<Vec<AgentId>>],
    /// For each agent, those that can fill one of its slots.
    pub(super) upstream: &'a [Vec<AgentId>],
    /// For each agent, the agents whose outputs' branches its own outputs inherit.
    pub(super) branches_from: &'a [Vec<AgentId>],
}

impl WiringLinks<'_> {
    /// Whether a slot of this type, which `fillers` can fill, expects publishes unless its `from(..)` bars them.
    pub(super) fn is_input(&self, consumer: AgentId, info: &TypeInfo, fillers: &[AgentId]) -> bool {
        let is_filled_by_runs = !fillers.is_empty() || info.is(WorkflowError::INFO);
        !is_filled_by_runs || self.workflows[consumer].is_some_and(|it| it.inputs.iter().any(|input| input.is(info)))
    }

    pub(super) fn is_output(&self, producer: AgentId, info: &TypeInfo) -> bool {
        self.workflows[producer].is_some_and(|it| it.outputs.iter().any(|output| output.is(info)))
    }
}

impl Plan {
    pub(super) fn plan_slots(&mut self, links: &WiringLinks<'_>) {
        for gate in 0..self.gates.len() {
            let slots = 0..self.gates[gate].spec.slots.len();
            self.gates[gate].slots = slots.map(|slot| self.plan_slot(links, gate, slot)).collect();
        }
        for gate in 0..self.gates.len() {
            if !self.gates[gate].pairs_by_lineage {
                continue;
            }
            for slot in 0..self.gates[gate].slots.len() {
                let is_only_route = self.other_routes(gate, slot).next().is_none();
                let may_come_alone = !self.other_routes(gate, slot).any(|(gate, slot)| is_unfiltered(gate, slot));
                let planned = &mut self.gates[gate].slots[slot];
                planned.is_only_route = is_only_route;
                planned.may_come_alone = may_come_alone && planned.is_from_outside;
            }
            self.gates[gate].gates_awaiting_publish = self.find_gates_awaiting_publish(gate);
        }
    }

    fn plan_slot(&self, links: &WiringLinks<'_>, gate: GateId, slot: usize) -> SlotPlan {
        let planned = &self.gates[gate];
        let fillers = &links.fillers[gate][slot];
        let spec = planned.spec;
        let info = spec.slots[slot].info;
        let mut barred: Vec<_> = if info.is(WorkflowError::INFO) && !spec.from.is_empty() {
            self.agents_beside(planned.agent).filter(|&agent| !spec.from.contains(&links.specs[agent].name)).collect()
        } else {
            links.publishers[gate][slot].clone()
        };
        barred.retain(|agent| !fillers.contains(agent));
        let mut barred: Vec<_> = barred.into_iter().map(|agent| self.agents[agent].name_hash).collect();
        if !takes_external(spec) {
            barred.push(EXTERNAL_PRODUCER);
        }
        let barred = (!barred.is_empty()).then(|| Arc::new(barred));
        if spec.pairing != Pairing::Cascade || (planned.group_size == 1 && spec.slots.len() == 1) {
            return SlotPlan { barred, ..SlotPlan::default() };
        }
        let reached_by = |edges| BitSet::from_iter(post_order(fillers.iter().copied(), edges, &mut HashSet::default()));
        let upstream = reached_by(links.upstream);
        let passing_branches = reached_by(links.branches_from);
        let is_from_outside = links.is_input(planned.agent, info, fillers) && takes_external(spec);
        SlotPlan { barred, upstream, passing_branches, is_from_outside, ..SlotPlan::default() }
    }

    /// The other gates that take publishes of a slot's type, and lead to its partners.
    fn other_routes(&self, gate: GateId, slot: usize) -> impl Iterator<Item = (&GateSpec, &SlotSpec)> {
        let planned = &self.gates[gate];
        let others = self.gates.iter().enumerate().filter(move |(other, _)| *other != gate).map(|(_, other)| other);
        let leading =
            others.filter(move |other| planned.gets_partners_from(other.agent, slot) && takes_external(other.spec));
        let slots = leading.flat_map(|other| other.spec.slots.iter().map(|other_slot| (other.spec, other_slot)));
        slots.filter(move |(_, other_slot)| other_slot.info.is(planned.spec.slots[slot].info))
    }

    /// The gates upstream of this one's `all(..)` that have a slot for somebody outside to fill.
    fn find_gates_awaiting_publish(&self, gate: GateId) -> Vec<GateId> {
        let planned = &self.gates[gate];
        let mut agents = BitSet::default();
        for (slot, spec) in planned.slots.iter().zip(planned.spec.slots) {
            if matches!(spec.take, Take::All { .. }) {
                agents.union_with(&slot.upstream);
            }
        }
        let gates = agents.iter().flat_map(|agent| self.agents[agent].gates.clone());
        gates.filter(|&other| self.gates[other].may_await_publish()).collect()
    }

    /// The types of those `gates` that pair by lineage and pass `filter`, and of all the gates upstream of those.
    pub(super) fn types_leading_to_pairing(gates: &[&GatePlan], filter: impl Fn(&GatePlan) -> bool) -> HashSet<u64> {
        let pairing: Vec<_> = gates.iter().filter(|gate| gate.pairs_by_lineage && filter(gate)).collect();
        let mut agents = BitSet::default();
        for slot in pairing.iter().flat_map(|gate| &gate.slots) {
            agents.union_with(&slot.upstream);
        }
        let upstream = gates.iter().filter(|gate| agents.contains(gate.agent));
        let slots = pairing.into_iter().chain(upstream).flat_map(|gate| gate.spec.slots);
        slots.map(|slot| slot.info.name_hash).collect()
    }
}

impl GatePlan {
    /// Whether `agent` leads to any slot of this gate other than `slot`.
    pub(super) fn gets_partners_from(&self, agent: AgentId, slot: usize) -> bool {
        self.slots.iter().enumerate().any(|(other, planned)| other != slot && planned.upstream.contains(agent))
    }

    /// The gates whose outside publishes this `maybe(..)` waits for, or with `None` the gate's `all(..)`.
    pub(super) fn gates_awaited_by(&self, slot: Option<usize>) -> &[GateId] {
        slot.map_or(&self.gates_awaiting_publish, |slot| &self.slots[slot].gates_awaiting_publish)
    }

    pub(super) fn may_await_publish(&self) -> bool {
        self.slots
            .iter()
            .zip(self.spec.slots)
            .any(|(planned, slot)| planned.is_from_outside && slot.take.paired_count() > 0)
    }
}

fn is_unfiltered(gate: &GateSpec, slot: &SlotSpec) -> bool {
    !slot.filtered && gate.tags.is_empty() && gate.watch.is_empty() && gate.when.is_empty() && gate.semantic.is_none()
}
