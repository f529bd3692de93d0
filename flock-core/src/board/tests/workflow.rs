//! Random workflows without a cycle, over the whole gate language.

use std::time::Duration;

use fastrand::Rng;

use crate::spec::wiring::fixtures::{agent, gate, output, slot};
use crate::spec::{AgentSpec, Amount, BatchSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Tenancy, Window};

/// An agent publishes only types that come after all those it consumes.
pub(super) const TYPES: [&str; 9] = ["A", "B", "C", "D", "E", "F", "G", "H", "I"];
const NAMES: [&str; 7] = ["p", "q", "r", "s", "t", "u", "v"];

pub(super) struct Workflow {
    pub(super) agents: Vec<AgentSpec<'static>>,
    pub(super) gates: Vec<Gate>,
}

pub(super) struct Gate {
    pub(super) agent: usize,
    pub(super) spec: &'static GateSpec,
    pub(super) per_tenant: bool,
    /// No agent publishes any of its types (rule 2).
    pub(super) open: bool,
    /// The agents that lead to one of its `all(..)`, each with whether that one is `partial`.
    pub(super) upstream: Vec<(usize, bool)>,
    /// The agents that lead to each of its slots.
    pub(super) leading: Vec<Vec<usize>>,
}

impl Gate {
    pub(super) fn slot_of(&self, kind: &str) -> Option<usize> {
        self.spec.slots.iter().position(|slot| slot.info.name == kind)
    }

    pub(super) fn collects(&self, kind: &str) -> bool {
        self.slot_of(kind).is_some_and(|slot| matches!(self.spec.slots[slot].take, Take::All { .. }))
    }

    pub(super) fn has_collector(&self) -> bool {
        self.spec.slots.iter().any(|slot| matches!(slot.take, Take::All { .. }))
    }

    pub(super) fn take_of(&self, kind: &str) -> Take {
        self.spec.slots[self.slot_of(kind).unwrap()].take
    }

    /// The types of its `maybe(..)` or `first(..)`.
    pub(super) fn chosen_kinds(&self) -> Vec<&'static str> {
        let slots = self.spec.slots.iter().filter(|slot| matches!(slot.take, Take::Maybe | Take::First));
        slots.map(|slot| slot.info.name).collect()
    }

    pub(super) fn chooses(&self, kind: &str) -> bool {
        self.chosen_kinds().contains(&kind)
    }

    pub(super) fn has_choice(&self) -> bool {
        !self.chosen_kinds().is_empty()
    }

    /// Whether it chooses an agent's output of this type, within a cascade.
    pub(super) fn shares(&self, kind: &str) -> bool {
        self.chooses(kind)
            && self.spec.pairing == Pairing::Cascade
            && !self.leading[self.slot_of(kind).unwrap()].is_empty()
    }

    /// Whether it chooses a publish of this type, within a cascade.
    pub(super) fn takes_answers(&self, kind: &str) -> bool {
        self.chooses(kind) && self.spec.pairing == Pairing::Cascade && !self.shares(kind)
    }

    pub(super) fn leads_to_required(&self, agent: usize) -> bool {
        let mut slots = self.spec.slots.iter().zip(&self.leading);
        slots.any(|(slot, agents)| matches!(slot.take, Take::Count(_)) && agents.contains(&agent))
    }

    fn required_kinds(&self) -> impl Iterator<Item = &'static str> {
        self.spec.slots.iter().filter(|slot| matches!(slot.take, Take::Count(_))).map(|slot| slot.info.name)
    }

    fn mixes_cascades(&self) -> bool {
        self.spec.pairing != Pairing::Cascade || self.spec.batch.is_some()
    }
}

impl Workflow {
    pub(super) fn of(agents: Vec<AgentSpec<'static>>) -> Self {
        let mut gates = Vec::new();
        for (agent, declared) in agents.iter().enumerate() {
            for spec in declared.gates {
                let mut upstream = Vec::new();
                for slot in spec.slots {
                    if let Take::All { partial } = slot.take {
                        upstream.extend(leading_to(&agents, slot).into_iter().map(|agent| (agent, partial)));
                    }
                }
                let leading: Vec<_> = spec.slots.iter().map(|slot| leading_to(&agents, slot)).collect();
                let open = leading.iter().all(Vec::is_empty);
                let per_tenant = matches!(declared.tenancy, Tenancy::Each);
                gates.push(Gate { agent, spec, per_tenant, open, upstream, leading });
            }
        }
        Self { agents, gates }
    }

    pub(super) fn random(rng: &mut Rng) -> Self {
        let crosses_cascades = rng.bool();
        loop {
            let mut known = rng.usize(1..=3);
            let names = &NAMES[..rng.usize(2..=NAMES.len())];
            let it = Self::of(names.iter().map(|name| random_agent(rng, name, &mut known, crosses_cascades)).collect());
            // `cargo build` rejects the others.
            let is_local = |gate: &GateSpec| gate.pairing == Pairing::Cascade && gate.batch.is_none();
            let upstream = it.gates.iter().flat_map(|gate| &gate.upstream);
            if upstream.flat_map(|(agent, _)| it.agents[*agent].gates).all(is_local) {
                return it;
            }
        }
    }

    /// Turns some slots into a `maybe(..)` or a `first(..)`, in the ways that `cargo build` accepts.
    pub(super) fn with_choices(self, rng: &mut Rng) -> Self {
        let with_choice = |gate: &Gate, rng: &mut Rng| {
            let mut spec = *gate.spec;
            let mut slots = spec.slots.to_vec();
            let is_join = matches!(spec.pairing, Pairing::Join(Window::Unbounded | Window::Time(_)));
            if spec.batch.is_some() || !(is_join || spec.pairing == Pairing::Cascade) {
                return spec;
            }
            slots.sort_by_key(|slot| !matches!(slot.take, Take::Count(_)));
            // The test tells what was collected by its type, so no other gate of the agent may collect this one.
            let may_choose = |slot: &SlotSpec| self.gates_of(gate.agent).count() == 1 || !gate.collects(slot.info.name);
            let last = slots.len() - 1;
            let is_plain = slots[..last].iter().all(|slot| matches!(slot.take, Take::Count(_)));
            let is_batched = |agent: &usize| self.gates_of(*agent).any(|gate| gate.spec.batch.is_some());
            let is_behind_a_batch = gate.leading.iter().flatten().any(is_batched);
            if last > 0 && is_plain && !is_join && !is_behind_a_batch && may_choose(&slots[last]) && rng.bool() {
                slots[last].take = Take::First;
            } else {
                for slot in slots[1..].iter_mut().filter(|slot| may_choose(slot) && rng.u8(..4) > 0) {
                    slot.take = Take::Maybe;
                }
            }
            let needs_deadline = |slot: &SlotSpec| {
                let leading = leading_to(&self.agents, slot);
                is_join || leading.is_empty() || leading.iter().any(|&it| self.gates_of(it).any(Gate::mixes_cascades))
            };
            let mut optional = slots.iter().filter(|slot| slot.take == Take::Maybe).peekable();
            if optional.peek().is_some() && (optional.any(needs_deadline) || rng.u8(..4) == 0) {
                spec.deadline = Some(seconds(rng));
            }
            GateSpec { slots: slots.leak(), ..spec }
        };
        let agents = self.agents.iter().enumerate().map(|(nth, agent)| {
            let gates: Vec<_> = self.gates_of(nth).map(|gate| with_choice(gate, rng)).collect();
            AgentSpec { gates: gates.leak(), ..*agent }
        });
        Self::of(agents.collect())
    }

    /// Whether an artifact of this type can come to the gate when nothing in its cascade is on the way to one.
    pub(super) fn may_come_unannounced(&self, nth: usize, kind: &str) -> bool {
        let gate = &self.gates[nth];
        let begins_groups = |kind: &str| {
            let mut upstream = self.gates.iter().filter(|other| gate.leads_to_required(other.agent));
            gate.required_kinds().any(|it| it == kind) || upstream.any(|other| other.slot_of(kind).is_some())
        };
        let takes_other_publishes = |other: &Gate| {
            other
                .required_kinds()
                .all(|kind| other.leading[other.slot_of(kind).unwrap()].is_empty() && !begins_groups(kind))
        };
        let mut upstream = gate.leading[gate.slot_of(kind).unwrap()].iter().flat_map(|&agent| self.gates_of(agent));
        !gate.shares(kind) || upstream.any(|other| other.mixes_cascades() || takes_other_publishes(other))
    }

    /// Whether every output of an agent is taken, and only on the way to the `first(..)` of this gate.
    pub(super) fn only_races_for(&self, agent: usize, race: usize) -> bool {
        let only_races = |kind: &str| {
            let mut consumers = self.gates.iter().enumerate().filter(|(_, it)| it.slot_of(kind).is_some()).peekable();
            consumers.peek().is_some()
                && consumers.all(|(nth, it)| {
                    (nth == race && it.take_of(kind) == Take::First) || self.only_races_for(it.agent, race)
                })
        };
        let pairs_any_publishes = |gate: &Gate| {
            let count: usize = gate.spec.slots.iter().map(|slot| slot.take.paired_count()).sum();
            gate.open && !gate.has_collector() && !gate.has_choice() && count > 1
        };
        let outputs = self.agents[agent].outputs;
        agent != self.gates[race].agent
            && !self.gates_of(agent).any(|gate| gate.mixes_cascades() || pairs_any_publishes(gate))
            && !outputs.is_empty()
            && outputs.iter().all(|output| only_races(output.info.name))
    }

    pub(super) fn gates_of(&self, agent: usize) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(move |gate| gate.agent == agent)
    }

    /// One line for each agent, to read when a seed fails.
    pub(super) fn describe(&self) -> String {
        let gate = |gate: &GateSpec| {
            let slots: Vec<_> = gate.slots.iter().map(|slot| (slot.info.name, slot.take)).collect();
            format!("{slots:?} {:?} {:?} {:?}", gate.pairing, gate.batch, gate.deadline)
        };
        let queue = |(nth, agent): (usize, &AgentSpec<'_>)| {
            let gates: Vec<_> = agent.gates.iter().map(gate).collect();
            let outputs: Vec<_> = agent.outputs.iter().map(|output| output.info.name).collect();
            format!("{nth}: {} -> {outputs:?}, tenancy {:?}\n", gates.join(" or "), agent.tenancy)
        };
        self.agents.iter().enumerate().map(queue).collect()
    }
}

fn leading_to(agents: &[AgentSpec<'_>], slot: &SlotSpec) -> Vec<usize> {
    let mut found = Vec::new();
    for (nth, agent) in agents.iter().enumerate() {
        if agent.outputs.iter().any(|output| output.info.name == slot.info.name) {
            found.push(nth);
            found.extend(agent.gates.iter().flat_map(|gate| gate.slots).flat_map(|slot| leading_to(agents, slot)));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// `known` counts the types that something provides so far.
fn random_agent(rng: &mut Rng, name: &'static str, known: &mut usize, crosses_cascades: bool) -> AgentSpec<'static> {
    let mut kinds: Vec<usize> = (0..*known).collect();
    rng.shuffle(&mut kinds);
    kinds.truncate(4);
    // Every gate of the agent collects these or leaves them out, so a run's inputs show which were collected.
    let collected = kinds.split_off(if rng.u8(..5) < 2 { rng.usize(1..=kinds.len()).min(2) } else { kinds.len() });
    let count = if rng.u8(..4) == 0 { 2 } else { 1 };
    let gates: Vec<_> = (0..count).map(|_| random_gate(rng, &kinds, &collected, crosses_cascades)).collect();

    let consumed = |kind: &&str| gates.iter().flat_map(|gate| gate.slots).any(|slot| slot.info.name == *kind);
    let lowest = TYPES.iter().rposition(consumed).unwrap() + 1;
    let first = if rng.u8(..4) == 0 { rng.usize(lowest..=*known) } else { *known };
    let published = first..(first + rng.usize(1..=2)).min(TYPES.len());
    *known = published.end.max(*known);
    let amounts = [Amount::One, Amount::One, Amount::Optional, Amount::FanOut { min: 0, max: 12 }];
    let fans_out = rng.u8(..4) == 0;
    let outputs: Vec<_> = published
        .map(|kind| OutputSpec { amount: amounts[if fans_out { 3 } else { rng.usize(..4) }], ..output(TYPES[kind]) })
        .collect();
    let tenancy = if rng.u8(..3) == 0 { Tenancy::Each } else { Tenancy::None };
    AgentSpec { tenancy, ..agent(name, &gates, &outputs) }
}

fn random_gate(rng: &mut Rng, paired: &[usize], collected: &[usize], crosses_cascades: bool) -> GateSpec {
    let mut paired = paired.to_vec();
    rng.shuffle(&mut paired);
    paired.truncate([1, 1, 2, 2, 3][rng.usize(..5)]);
    let mut slots: Vec<_> = (paired.iter())
        .map(|&kind| SlotSpec { take: Take::Count([1, 1, 1, 1, 1, 1, 2, 3][rng.usize(..8)]), ..slot(TYPES[kind]) })
        .collect();
    if !collected.is_empty() && rng.u8(..8) > 0 {
        for &kind in collected.iter().take(2) {
            let all = SlotSpec { take: Take::All { partial: rng.u8(..3) == 0 }, ..slot(TYPES[kind]) };
            slots.insert(rng.usize(..=slots.len()), all);
        }
        return gate(&slots);
    }
    if !crosses_cascades {
        return gate(&slots);
    }
    let pairs = slots.len() > 1 || slots[0].take != Take::Count(1);
    let pairing = match rng.u8(..7) {
        0 | 1 if pairs => Pairing::Global,
        2 if pairs => Pairing::Join(Window::Unbounded),
        3 if pairs => Pairing::Join(Window::Time(seconds(rng))),
        4 if pairs => Pairing::Join(Window::Count(rng.u64(1..6))),
        _ => Pairing::Cascade,
    };
    let batch = match rng.u8(..8) {
        0 => Some(BatchSpec { size: Some(rng.usize(1..5)), timeout: None }),
        1 => Some(BatchSpec { size: None, timeout: Some(seconds(rng)) }),
        2 => Some(BatchSpec { size: Some(rng.usize(1..5)), timeout: Some(seconds(rng)) }),
        _ => None,
    };
    GateSpec { pairing, batch, ..gate(&slots) }
}

/// Few and whole, so that timers often fall due together.
pub(super) fn seconds(rng: &mut Rng) -> Duration {
    Duration::from_secs(rng.u64(1..8))
}
