//! Random workflows: several producers of one type, reused types, loops with joins, outside answers and batches.

use std::collections::HashMap;

use fastrand::Rng;
use flock::serde_json::{Value, json};
use flock::{Definition, FlockBuilder, Registry};

pub(super) const REQUEST: &str = "Request";
pub(super) const ANSWER: &str = "Answer";
pub(super) const EXTERNAL: &str = "external";
const MADE: [&str; 6] = [REQUEST, "B", "C", "D", "E", "F"];
const NAMES: [&str; 7] = ["p", "q", "r", "s", "t", "u", "v"];

#[derive(Clone, Debug, Default)]
pub(super) struct Gate {
    /// A type that is here twice is a count.
    pub(super) paired: Vec<&'static str>,
    pub(super) collected: Option<&'static str>,
    pub(super) is_partial: bool,
    pub(super) from: Vec<&'static str>,
    /// A `where` refuses the artifacts of this type whose `grade` is 0.
    pub(super) filtered: Option<&'static str>,
    pub(super) batch: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Amount {
    One,
    FanOut,
    Each,
}

#[derive(Clone, Debug)]
pub(super) struct Agent {
    pub(super) name: &'static str,
    pub(super) gates: Vec<Gate>,
    pub(super) outputs: Vec<(&'static str, Amount)>,
    pub(super) triggers_itself: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Wiring(pub(super) Vec<Agent>);

impl Gate {
    pub(super) fn types(&self) -> impl Iterator<Item = &'static str> {
        self.paired.iter().copied().chain(self.collected)
    }

    pub(super) fn count(&self, kind: &str) -> usize {
        self.paired.iter().filter(|it| **it == kind).count()
    }

    pub(super) fn has_count(&self) -> bool {
        self.paired.iter().any(|kind| self.count(kind) > 1)
    }

    fn json(&self) -> Value {
        let mut json = json!({ "types": self.paired });
        if let Some(kind) = self.collected {
            json["all"] = kind.into();
            json["partial"] = self.is_partial.into();
        }
        if !self.from.is_empty() {
            json["from"] = self.from.clone().into();
        }
        match self.filtered {
            Some(kind) if self.types().any(|other| other != kind) => {
                json["where"] = json!({ kind: { "grade": { "min": 1 } } });
            }
            Some(_) => json["where"] = json!({ "grade": { "min": 1 } }),
            None => {}
        }
        if let Some(size) = self.batch {
            json["batch"] = json!({ "size": size });
        }
        json
    }
}

impl Agent {
    /// Whether the wiring lets an artifact of this producer through the gate. A `where` does not count.
    pub(super) fn admits(&self, gate: &Gate, producer: &str) -> bool {
        (gate.from.is_empty() || gate.from.contains(&producer)) && (self.triggers_itself || producer != self.name)
    }

    /// The gates of one agent differ in the types that they pair.
    pub(super) fn gate_for(&self, kinds: &[&str]) -> &Gate {
        let fits = |gate: &&Gate| {
            gate.paired.iter().all(|kind| kinds.contains(kind))
                && kinds.iter().all(|kind| gate.types().any(|it| it == *kind))
        };
        self.gates.iter().find(fits).unwrap()
    }

    pub(super) fn answers_each(&self) -> bool {
        self.outputs.iter().any(|(_, amount)| *amount == Amount::Each)
    }

    fn json(&self) -> Value {
        let output = |(kind, amount): &(&str, Amount)| {
            let mut json = json!({ "type": kind, "where": { "keep": true } });
            match amount {
                Amount::One => {}
                Amount::FanOut => json["fan_out"] = json!({ "min": 0 }),
                Amount::Each => json["fan_out"] = "each".into(),
            }
            json
        };
        json!({
            "consumes": Vec::from_iter(self.gates.iter().map(Gate::json)),
            "publishes": Vec::from_iter(self.outputs.iter().map(output)),
            "prevent_self_trigger": !self.triggers_itself,
        })
    }
}

impl Wiring {
    /// One that passes the checks of a workflow.
    pub(super) fn random(rng: &mut Rng) -> Self {
        loop {
            let mut wiring = Self(Vec::new());
            let mut known = 1;
            let has_loops = rng.bool();
            for name in &NAMES[..rng.usize(3..=NAMES.len())] {
                wiring.0.push(random_agent(rng, name, &mut known, has_loops));
            }
            wiring.narrow_producers(rng);
            if wiring.gates().any(|(_, gate)| gate.types().count() > 1) && wiring.builder().is_ok() {
                return wiring;
            }
        }
    }

    fn narrow_producers(&mut self, rng: &mut Rng) {
        let whole = self.clone();
        for gate in self.0.iter_mut().flat_map(|agent| &mut agent.gates) {
            if rng.u8(..4) == 0 {
                let mut from: Vec<_> = gate.types().filter_map(|kind| rng.choice(whole.producers(kind))).collect();
                from.sort_unstable();
                from.dedup();
                gate.from = from;
            }
        }
    }

    fn producers(&self, kind: &str) -> Vec<&'static str> {
        let agents = self.0.iter().filter(|agent| agent.outputs.iter().any(|output| output.0 == kind));
        agents.map(|agent| agent.name).chain([REQUEST, ANSWER].contains(&kind).then_some(EXTERNAL)).collect()
    }

    pub(super) fn agent(&self, name: &str) -> &Agent {
        self.0.iter().find(|agent| agent.name == name).unwrap()
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = (&Agent, &Gate)> {
        self.0.iter().flat_map(|agent| agent.gates.iter().map(move |gate| (agent, gate)))
    }

    /// The agents from which work can get to a slot of this type in `gate` of `agent`.
    pub(super) fn upstream(&self, agent: &Agent, gate: &Gate, kind: &str) -> Vec<&'static str> {
        let fillers = |agent: &Agent, gate: &Gate, kind: &str| {
            let mut producers = self.producers(kind);
            producers.retain(|producer| *producer != EXTERNAL && agent.admits(gate, producer));
            producers
        };
        let (mut found, mut open) = (Vec::new(), fillers(agent, gate, kind));
        while let Some(name) = open.pop() {
            if !found.contains(&name) {
                found.push(name);
                let agent = self.agent(name);
                open.extend(agent.gates.iter().flat_map(|gate| gate.types().flat_map(|it| fillers(agent, gate, it))));
            }
        }
        found
    }

    /// The types that an input of this type can have as ancestors, without what was collected on the way.
    pub(super) fn ancestral_types(&self, agent: &Agent, gate: &Gate, kind: &str) -> Vec<&'static str> {
        let (mut makers, mut types, mut open) = (Vec::new(), Vec::new(), vec![(agent, gate, kind)]);
        while let Some((agent, gate, kind)) = open.pop() {
            for name in self.producers(kind).into_iter().filter(|it| *it != EXTERNAL && agent.admits(gate, it)) {
                if makers.contains(&name) {
                    continue;
                }
                makers.push(name);
                let maker = self.agent(name);
                for gate in maker.gates.iter().filter(|gate| gate.batch.is_none() || maker.answers_each()) {
                    types.extend(&gate.paired);
                    open.extend(gate.paired.iter().map(|kind| (maker, gate, *kind)));
                }
            }
        }
        types
    }

    /// The first agent of the loop that this one is in.
    pub(super) fn loop_of(&self, agent: &Agent) -> Option<&'static str> {
        let leads = |from: &Agent, to: &Agent| {
            to.gates.iter().any(|gate| gate.types().any(|kind| self.upstream(to, gate, kind).contains(&from.name)))
        };
        self.0.iter().find(|other| leads(agent, other) && leads(other, agent)).map(|other| other.name)
    }

    /// For each type that is both made and taken in a loop, that loop.
    pub(super) fn loops_by_type(&self) -> HashMap<&'static str, &'static str> {
        let members: Vec<_> = self.0.iter().filter_map(|agent| Some((agent, self.loop_of(agent)?))).collect();
        let made = members.iter().flat_map(|(maker, name)| maker.outputs.iter().map(move |output| (output.0, *name)));
        let is_taken = |&(kind, name): &(&str, &str)| {
            let takers = members.iter().filter(|member| member.1 == name);
            takers.flat_map(|(taker, _)| &taker.gates).any(|gate| gate.types().any(|it| it == kind))
        };
        made.filter(is_taken).rev().collect()
    }

    pub(super) fn builder(&self) -> flock::Result<FlockBuilder> {
        let mut definition = Definition::new("Random");
        for kind in MADE.into_iter().chain([ANSWER]) {
            definition = definition.signature(kind, "name, item: int, depth: int, grade: int, keep: bool");
        }
        for agent in &self.0 {
            definition = definition.agent(agent.name, agent.json());
        }
        definition.builder(&Registry::new())
    }
}

/// `known` counts the types that something provides so far.
fn random_agent(rng: &mut Rng, name: &'static str, known: &mut usize, has_loops: bool) -> Agent {
    let mut gates = vec![random_gate(rng, *known)];
    if rng.u8(..5) == 0 && gates[0].batch.is_none() {
        let second = Gate { batch: None, ..random_gate(rng, *known) };
        if second.paired.iter().all(|kind| gates[0].types().all(|it| it != *kind)) {
            gates.push(second);
        }
    }
    let highest = MADE.iter().rposition(|kind| gates.iter().any(|gate| gate.types().any(|it| it == *kind))).unwrap();
    let mut kinds = Vec::new();
    for _ in 0..[1, 1, 1, 2][rng.usize(..4)] {
        let kind = match rng.u8(..8) {
            0..3 if has_loops => rng.usize(..*known),
            3 | 4 => rng.usize(highest + 1..=*known),
            _ => *known,
        };
        if kind < MADE.len() && !kinds.contains(&MADE[kind]) {
            *known = (*known).max(kind + 1);
            kinds.push(MADE[kind]);
        }
    }
    let amount = match rng.u8(..4) {
        1.. if gates[0].batch.is_some() => Amount::Each,
        0 => Amount::FanOut,
        _ => Amount::One,
    };
    let outputs = kinds.into_iter().map(|kind| (kind, amount)).collect();
    Agent { name, gates, outputs, triggers_itself: has_loops && rng.bool() }
}

fn random_gate(rng: &mut Rng, known: usize) -> Gate {
    let mut paired = MADE[known.saturating_sub(3)..known].to_vec();
    rng.shuffle(&mut paired);
    paired.truncate([1, 1, 1, 2, 2, 2, 2, 3][rng.usize(..8)]);
    let mut gate = Gate { paired, ..Gate::default() };
    match rng.u8(..14) {
        0 | 1 if gate.paired.len() > 1 => gate.collected = gate.paired.pop(),
        2 | 3 => gate.paired.push(ANSWER),
        4 => gate.paired.push(gate.paired[gate.paired.len() - 1]),
        5 => gate.batch = Some(rng.usize(2..4)),
        _ => {}
    }
    gate.is_partial = rng.bool();
    gate.filtered = rng.choice(gate.paired.clone()).filter(|_| rng.u8(..6) == 0);
    gate
}
