//! Works out which work may bring a gate's offers, and which agents do nothing but race for a `first(..)`.

use foldhash::HashSet;

use crate::board::plan::{GatePlan, post_order};
use crate::board::slot_plan::WiringLinks;
use crate::board::{AgentId, GateId, Plan};
use crate::data::bits::BitSet;
use crate::spec::wiring::takes_external;
use crate::spec::{OutputSpec, Pairing, Take};
use crate::{FlockType, WorkflowError};

/// A `maybe(..)` that must wait for some upstream work.
#[derive(Clone, Copy)]
pub(in crate::board) struct FedChoice {
    pub(in crate::board) gate: GateId,
    pub(in crate::board) slot: usize,
    /// Whether the work leads there only by failing, through a handler of `WorkflowError`.
    pub(in crate::board) is_through_failure: bool,
}

impl GatePlan {
    /// The slots that every firing fills by pairing.
    pub(in crate::board) fn required_slots(&self) -> impl Iterator<Item = usize> + use<> {
        let slots = self.spec.slots;
        (0..slots.len()).filter(move |&slot| slots[slot].take.paired_count() > 0)
    }

    /// The slots that are a `maybe(..)` or a `first(..)`.
    pub(in crate::board) fn choice_slots(&self) -> impl Iterator<Item = usize> + use<> {
        let slots = self.spec.slots;
        (0..slots.len()).filter(move |&slot| slots[slot].take.is_choice())
    }

    /// Whether an offer for this slot serves every group that it fits.
    pub(in crate::board) fn shares_offers(&self, slot: usize) -> bool {
        self.spec.slots[slot].take.is_choice() && self.pairs_by_lineage && !self.slots[slot].is_from_outside
    }

    /// Whether `agent` leads to a required slot.
    pub(super) fn gets_groups_from(&self, agent: AgentId) -> bool {
        self.required_slots().any(|slot| self.slots[slot].upstream.contains(agent))
    }

    fn mixes_cascades(&self) -> bool {
        self.spec.pairing != Pairing::Cascade || self.spec.batch.is_some()
    }

    /// Also true where plain publishes pair, each of which has begun a cascade of its own.
    fn may_fire_on_several_cascades(&self) -> bool {
        self.mixes_cascades() || (self.pairs_uncorrelated && self.group_size > 1)
    }
}

impl Plan {
    /// Call it once the slots are planned.
    pub(in crate::board) fn plan_choices(&mut self, links: &WiringLinks<'_>) {
        for gate in 0..self.gates.len() {
            for slot in self.gates[gate].choice_slots() {
                if self.gates[gate].pairs_by_lineage {
                    self.plan_choice(links, gate, slot);
                } else {
                    self.gates[gate].slots[slot].is_unannounced = true;
                }
            }
        }
    }

    fn plan_choice(&mut self, links: &WiringLinks<'_>, gate: GateId, slot: usize) {
        let suppliers = self.suppliers(links, gate, slot);
        let their_gates: Vec<_> = suppliers.iter().flat_map(|&agent| self.agents[agent].gates.clone()).collect();
        let group_types = self.types_leading_to_groups(gate);
        let is_side_entrance = |other: GateId| {
            self.gates[other].required_slots().all(|slot| {
                let kind = self.gates[other].spec.slots[slot].info.name_hash;
                self.takes_publishes(links, other, slot) && !group_types.contains(&kind)
            })
        };
        let is_unannounced = self.gates[gate].slots[slot].is_from_outside
            || their_gates.iter().any(|&other| self.gates[other].mixes_cascades() || is_side_entrance(other));
        self.gates[gate].slots[slot].is_unannounced = is_unannounced;

        if self.gates[gate].spec.slots[slot].take == Take::First {
            for agent in self.racers(links, gate, slot) {
                self.agents[agent].races_for.push(gate);
                self.has_race = true;
            }
            return;
        }
        let their_slots = their_gates.iter().flat_map(|&other| self.gates[other].spec.slots);
        let merges_branches = their_slots.clone().any(|slot| matches!(slot.take, Take::Count(2..)));
        let is_fed_by_failures =
            their_slots.chain([&self.gates[gate].spec.slots[slot]]).any(|slot| slot.info.is(WorkflowError::INFO));
        let awaiting = their_gates.into_iter().filter(|&other| other != gate && self.gates[other].may_await_publish());
        self.gates[gate].slots[slot].gates_awaiting_publish = awaiting.collect();
        self.gates[gate].awaits_every_branch |= merges_branches;

        let mut fed = BitSet::from_iter(suppliers.iter().copied());
        for agent in suppliers {
            self.agents[agent].feeds_choices.push(FedChoice { gate, slot, is_through_failure: false });
        }
        fed.insert(self.gates[gate].agent);
        for agent in
            self.agents_beside(self.gates[gate].agent).filter(|&agent| is_fed_by_failures && !fed.contains(agent))
        {
            self.agents[agent].feeds_choices.push(FedChoice { gate, slot, is_through_failure: true });
        }
    }

    /// The agents whose work may bring an offer for a group that has paired already.
    ///
    /// In a loop every agent leads to every other. But work that gets here only through a new required input, or
    /// through a new round, makes offers for a later group. Two gates of one loop would otherwise wait for each other.
    fn suppliers(&self, links: &WiringLinks<'_>, gate: GateId, slot: usize) -> Vec<AgentId> {
        let planned = &self.gates[gate];
        let leads_to_later_group = |producer: AgentId, other: GateId, other_slot: usize| {
            let info = self.gates[other].spec.slots[other_slot].info;
            let is_required = planned.required_slots().any(|slot| planned.spec.slots[slot].info.is(info));
            self.agents[producer].cycle.is_some_and(|cycle| {
                planned.gets_groups_from(producer)
                    && (is_required || self.begins_rounds(links, cycle, other, other_slot))
            })
        };
        let mut upstream = vec![Vec::new(); self.agents.len()];
        for agent in planned.slots[slot].upstream.iter() {
            for other in self.agents[agent].gates.clone() {
                for (other_slot, fillers) in links.fillers[other].iter().enumerate() {
                    upstream[agent].extend(fillers.iter().filter(|&&it| !leads_to_later_group(it, other, other_slot)));
                }
            }
        }
        post_order(links.fillers[gate][slot].iter().copied(), &upstream, &mut HashSet::default())
    }

    /// Whether the type of this slot is one with which work enters `cycle`, and so begins each of its rounds.
    fn begins_rounds(&self, links: &WiringLinks<'_>, cycle: u64, gate: GateId, slot: usize) -> bool {
        let is_inside = |agent: &AgentId| self.agents[*agent].cycle == Some(cycle);
        let is_entrance = |gate: GateId| {
            !self.gates[gate].required_slots().any(|slot| links.fillers[gate][slot].iter().any(is_inside))
        };
        let lets_work_in = |agent: &AgentId| !is_inside(agent) || self.agents[*agent].gates.clone().any(is_entrance);
        self.takes_publishes(links, gate, slot) || links.fillers[gate][slot].iter().any(lets_work_in)
    }

    /// Whether the wiring expects publishes in this slot.
    fn takes_publishes(&self, links: &WiringLinks<'_>, gate: GateId, slot: usize) -> bool {
        let spec = self.gates[gate].spec;
        links.is_input(self.gates[gate].agent, spec.slots[slot].info, &links.fillers[gate][slot])
            && takes_external(spec)
    }

    /// The required types of a gate, and all that they are made from.
    fn types_leading_to_groups(&self, gate: GateId) -> HashSet<u64> {
        let planned = &self.gates[gate];
        let upstream = self.gates.iter().filter(|other| planned.gets_groups_from(other.agent));
        let required = planned.required_slots().map(|slot| &planned.spec.slots[slot]);
        upstream.flat_map(|other| other.spec.slots).chain(required).map(|slot| slot.info.name_hash).collect()
    }

    /// The agents all of whose outputs lead to this `first(..)`, and nowhere else.
    fn racers(&self, links: &WiringLinks<'_>, gate: GateId, slot: usize) -> Vec<AgentId> {
        let planned = &self.gates[gate];
        let upstream = &planned.slots[slot].upstream;
        let mut needed = vec![planned.agent];
        let mut consumed = HashSet::default();
        for (other, by_slot) in links.fillers.iter().enumerate() {
            for (other_slot, fillers) in by_slot.iter().enumerate() {
                let kind = self.gates[other].spec.slots[other_slot].info.name_hash;
                consumed.extend(fillers.iter().map(|&agent| (agent, kind)));
                let consumer = self.gates[other].agent;
                if (other, other_slot) != (gate, slot) && (consumer == planned.agent || !upstream.contains(consumer)) {
                    needed.extend(fillers);
                }
            }
        }
        needed.extend(upstream.iter().filter(|&agent| {
            // An output that no gate takes is there for the program to read.
            let is_result = |output: &OutputSpec| {
                !consumed.contains(&(agent, output.info.name_hash)) || links.is_output(agent, output.info)
            };
            let mut gates = self.gates[self.agents[agent].gates.clone()].iter();
            links.specs[agent].outputs.iter().any(is_result) || gates.any(GatePlan::may_fire_on_several_cascades)
        }));
        // The gate's own agent is needed, but that says nothing of those who fill its `first(..)`.
        let mut seen = HashSet::from_iter([planned.agent]);
        post_order(needed, links.upstream, &mut seen);
        upstream.iter().filter(|agent| !seen.contains(agent)).collect()
    }

    /// Whether any shared offer can be made from inputs of several cascades.
    pub(super) fn shares_offers_of_several_cascades(&self) -> bool {
        let merges = |gate: &&GatePlan| gate.may_fire_on_several_cascades();
        self.gates.iter().any(|gate| {
            let mut shared = gate.choice_slots().filter(|&slot| gate.shares_offers(slot));
            shared.any(|slot| self.gates.iter().filter(merges).any(|it| gate.slots[slot].upstream.contains(it.agent)))
        })
    }

    /// The gates whose `first(..)` is all that the runs of this gate lead to.
    pub(crate) fn races_of(&self, gate: GateId) -> &[GateId] {
        &self.agents[self.gates[gate].agent].races_for
    }

    /// The agents whose `first(..)` stops the runs of this one, when it has a winner.
    pub(crate) fn may_be_stopped_by(&self, agent: AgentId) -> impl Iterator<Item = AgentId> {
        self.agents[agent].races_for.iter().map(|&gate| self.gates[gate].agent)
    }

    /// The name of a type that the gate must have had, if an offer for this slot is to be late. `None` unless the board
    /// needs to be told: such an offer may come after it has forgotten the cascade.
    pub(crate) fn type_before_late_offer(&self, gate: GateId, slot: usize) -> Option<&'static str> {
        let planned = &self.gates[gate];
        (planned.pairs_by_lineage && planned.slots[slot].is_unannounced).then(|| planned.spec.slots[0].info.name)
    }

    /// Whether any slot has a [`type_before_late_offer`](Self::type_before_late_offer).
    pub(crate) fn expects_late_offers(&self) -> bool {
        self.gates.iter().any(|gate| gate.pairs_by_lineage && gate.slots.iter().any(|slot| slot.is_unannounced))
    }
}
