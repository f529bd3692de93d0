//! What can reach each slot of a gate, and by which ways.

use std::sync::Arc;

use foldhash::HashSet;

use super::plan::{GatePlan, post_order};
use super::{AgentId, GateId, Plan};
use crate::data::bits::Bits;
use crate::data::lineage::OUTSIDE;
use crate::data::types::TypeInfo;
use crate::spec::wiring::takes_external;
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec, Take};
use crate::{FlockType, WorkflowError};

#[derive(Default)]
pub(super) struct SlotPlan {
    /// The producers of its type that it does not take.
    pub(super) barred: Option<Arc<Vec<u64>>>,
    /// The agents that lead to it. This and the rest are set only where inputs wait for others of their cascade.
    pub(super) upstream: Bits,
    /// Those of them whose outputs' marks reach it, since no `all(..)` or shared output of a batch lies between.
    pub(super) passing_branches: Bits,
    /// No agent can fill it, or the workflow names its type as an input.
    pub(super) is_from_outside: bool,
    /// A publish can reach it without passing another gate that leads to its partners.
    pub(super) may_come_alone: bool,
    /// No other gate that leads to its partners has its type at all.
    pub(super) is_the_only_way: bool,
}

/// Who can give what to whom.
pub(super) struct Links<'a> {
    pub(super) specs: &'a [AgentSpec<'a>],
    pub(super) inputs: &'a [&'static TypeInfo],
    /// For each gate and slot, the agents that can fill it.
    pub(super) fillers: &'a [Vec<Vec<AgentId>>],
    /// For each gate and slot, the agents that publish its type.
    pub(super) publishers: &'a [Vec<Vec<AgentId>>],
    /// For each agent, those that can fill one of its slots.
    pub(super) upstream: &'a [Vec<AgentId>],
    /// For each agent, those whose outputs' marks its own outputs have.
    pub(super) branches_from: &'a [Vec<AgentId>],
}

impl Plan {
    pub(super) fn plan_slots(&mut self, links: &Links<'_>) {
        for gate in 0..self.gates.len() {
            let slots = 0..self.gates[gate].spec.slots.len();
            self.gates[gate].slots = slots.map(|slot| self.plan_slot(links, gate, slot)).collect();
        }
        for gate in (0..self.gates.len()).filter(|&gate| self.gates[gate].pairs_by_lineage).collect::<Vec<_>>() {
            for slot in 0..self.gates[gate].slots.len() {
                let is_the_only_way = self.other_ways(gate, slot).next().is_none();
                let may_come_alone = !self.other_ways(gate, slot).any(|(other, its)| takes_every_one(other, its));
                let planned = &mut self.gates[gate].slots[slot];
                planned.is_the_only_way = is_the_only_way;
                planned.may_come_alone = may_come_alone && planned.is_from_outside;
            }
            self.gates[gate].asking = self.asking_before(gate);
        }
    }

    fn plan_slot(&self, links: &Links<'_>, gate: GateId, slot: usize) -> SlotPlan {
        let (planned, fillers) = (&self.gates[gate], &links.fillers[gate][slot]);
        let (spec, info) = (planned.spec, planned.spec.slots[slot].info);
        let mut barred: Vec<_> = if info.is(WorkflowError::INFO) && !spec.from.is_empty() {
            (0..self.agents.len()).filter(|&agent| !spec.from.contains(&links.specs[agent].name)).collect()
        } else {
            links.publishers[gate][slot].clone()
        };
        barred.retain(|agent| !fillers.contains(agent));
        let mut barred: Vec<_> = barred.into_iter().map(|agent| self.agents[agent].name_hash).collect();
        if !takes_external(spec) {
            barred.push(OUTSIDE);
        }
        let barred = (!barred.is_empty()).then(|| Arc::new(barred));
        if spec.pairing != Pairing::Cascade || (planned.group_size == 1 && !planned.gathers) {
            return SlotPlan { barred, ..SlotPlan::default() };
        }
        let reached_by = |edges| Bits::from_iter(post_order(fillers.iter().copied(), edges, &mut HashSet::default()));
        let (upstream, passing_branches) = (reached_by(links.upstream), reached_by(links.branches_from));
        let is_made_here = !fillers.is_empty() || info.is(WorkflowError::INFO);
        let is_input = !is_made_here || links.inputs.iter().any(|input| input.is(info));
        let is_from_outside = is_input && takes_external(spec);
        SlotPlan { barred, upstream, passing_branches, is_from_outside, ..SlotPlan::default() }
    }

    /// The other gates that take publishes of a slot's type, and lead to its partners.
    fn other_ways(&self, gate: GateId, slot: usize) -> impl Iterator<Item = (&GateSpec, &SlotSpec)> {
        let planned = &self.gates[gate];
        let others = self.gates.iter().enumerate().filter(move |(other, _)| *other != gate).map(|(_, other)| other);
        let leading =
            others.filter(move |other| planned.gets_partners_from(other.agent, slot) && takes_external(other.spec));
        let slots = leading.flat_map(|other| other.spec.slots.iter().map(|its| (other.spec, its)));
        slots.filter(move |(_, its)| its.info.is(planned.spec.slots[slot].info))
    }

    /// The gates upstream of this one's `all(..)` that have a slot for somebody outside to fill.
    fn asking_before(&self, gate: GateId) -> Vec<GateId> {
        let planned = &self.gates[gate];
        let collecting =
            planned.slots.iter().zip(planned.spec.slots).filter(|it| matches!(it.1.take, Take::All { .. }));
        let mut agents = Bits::default();
        collecting.for_each(|(slot, _)| agents.add_all(&slot.upstream));
        let gates = agents.iter().flat_map(|agent| self.agents[agent].gates.clone());
        gates.filter(|&other| self.gates[other].may_lack_answers()).collect()
    }

    /// The types of the gates that pair by lineage and pass `filter`, and of all the gates upstream of those.
    pub(super) fn types_leading_to(&self, filter: impl Fn(&GatePlan) -> bool) -> HashSet<u64> {
        let pairing: Vec<_> = self.gates.iter().filter(|gate| gate.pairs_by_lineage && filter(gate)).collect();
        let mut agents = Bits::default();
        pairing.iter().flat_map(|gate| &gate.slots).for_each(|slot| agents.add_all(&slot.upstream));
        let upstream = self.gates.iter().filter(|gate| agents.contains(gate.agent));
        let slots = pairing.into_iter().chain(upstream).flat_map(|gate| gate.spec.slots);
        slots.map(|slot| slot.info.name_hash).collect()
    }
}

impl GatePlan {
    /// Whether `agent` leads to a slot other than this one.
    pub(super) fn gets_partners_from(&self, agent: AgentId, slot: usize) -> bool {
        self.slots.iter().enumerate().any(|(other, planned)| other != slot && planned.upstream.contains(agent))
    }

    fn may_lack_answers(&self) -> bool {
        self.slots.iter().zip(self.spec.slots).any(|(planned, slot)| planned.is_from_outside && slot.take.paired() > 0)
    }
}

fn takes_every_one(gate: &GateSpec, slot: &SlotSpec) -> bool {
    !slot.filtered && gate.tags.is_empty() && gate.watch.is_empty() && gate.when.is_empty() && gate.semantic.is_none()
}
