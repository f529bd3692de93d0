//! The channels of `links` are only an index, so they must give exactly the pairs that `can_feed` allows.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::spec::VisibilitySpec::{After, Inherit, Labelled, Private, Public, Tenant};
use crate::spec::wiring::fixtures::{agent, all, gate, output, slot, workflow};
use crate::spec::wiring::links::{Channel, EdgeKind, Endpoint, Links};
use crate::spec::wiring::scratch::{self, Arena};
use crate::spec::wiring::{can_feed, problems};
use crate::spec::{AgentSpec, BatchSpec, GateSpec, OutputSpec, Tenancy};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn random_subset(rng: &mut Rng, words: &[&'static str]) -> &'static [&'static str] {
    words.iter().copied().filter(|_| rng.u8(..5) == 0).collect::<Vec<_>>().leak()
}

fn random_agent(rng: &mut Rng, name: &'static str) -> AgentSpec<'static> {
    let random_gate = |rng: &mut Rng| {
        let slots = [slot(["A", "B"][rng.usize(..2)]), if rng.bool() { slot("C") } else { all("C") }];
        let batch = (rng.u8(..5) == 0).then_some(BatchSpec { size: Some(2), timeout: None });
        GateSpec {
            from: random_subset(rng, &NAMES),
            tags: random_subset(rng, &["x", "y"]),
            batch,
            ..gate(&slots[..rng.usize(1..=2)])
        }
    };
    let random_output = |rng: &mut Rng, name| {
        let embargoed = After(Duration::ZERO, &Tenant("y"));
        let choices = [
            Public,
            Inherit,
            Private(random_subset(rng, &NAMES)),
            Labelled(random_subset(rng, &["x", "y"])),
            embargoed,
        ];
        OutputSpec { visibility: choices[rng.usize(..5)], tags: random_subset(rng, &["x", "y"]), ..output(name) }
    };
    let gates = [random_gate(rng), random_gate(rng)];
    let outputs = ["A", "B", "C"].map(|name| random_output(rng, name));
    AgentSpec {
        labels: random_subset(rng, &["x", "y"]),
        tenancy: [Tenancy::None, Tenancy::Each, Tenancy::One("x"), Tenancy::One("y")][rng.usize(..4)],
        prevent_self_trigger: rng.bool(),
        ..agent(name, &gates[rng.usize(..2)..], &outputs[rng.usize(..3)..])
    }
}

/// Each pair of a producer and the id of a slot that it feeds.
fn pairs_by_scanning(agents: &[AgentSpec<'_>]) -> BTreeSet<(usize, usize)> {
    let gates = agents.iter().flat_map(|agent| agent.gates.iter().map(move |gate| (agent, gate)));
    let slots = gates.flat_map(|(agent, gate)| gate.slots.iter().map(move |slot| (agent, gate, slot)));
    let mut pairs = BTreeSet::new();
    for (slot_id, (consumer, gate, slot)) in slots.enumerate() {
        for (position, producer) in agents.iter().enumerate() {
            if producer.outputs.iter().any(|output| can_feed(producer, output, consumer, gate, slot)) {
                pairs.insert((position, slot_id));
            }
        }
    }
    pairs
}

fn pairs_by_channels(agents: &[AgentSpec<'_>]) -> BTreeSet<(usize, usize)> {
    let len = scratch::Sizes::of(agents, None, 0).table;
    let mut endpoints = vec![Endpoint::VACANT; len];
    let mut channels = vec![Channel::VACANT; len];
    let mut cells = vec![0; 2 * len];
    let mut links = Links::new(agents, None, &mut endpoints, &mut channels, &mut Arena::new(&mut cells));
    let mut pairs = BTreeSet::new();
    for producer in 0..agents.len() {
        links.reset(EdgeKind::Possible);
        for outlet in links.outlets(producer) {
            while let Some(inlet) = links.take_neighbor(outlet) {
                pairs.insert((producer, links.endpoints[inlet].slot_id));
            }
        }
    }
    pairs
}

#[test]
fn channels_join_exactly_what_can_feed() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..500 {
        let agents = NAMES.map(|name| random_agent(&mut rng, name));
        assert_eq!(pairs_by_channels(&agents), pairs_by_scanning(&agents), "{agents:#?}");
    }
}

#[test]
fn the_order_of_agents_does_not_decide_whether_a_workflow_is_sound() {
    let mut rng = Rng::with_seed(8);
    let workflow = workflow(&["A"], &[]);
    for _ in 0..500 {
        let mut agents: Vec<_> = NAMES[..rng.usize(..=5)].iter().map(|name| random_agent(&mut rng, name)).collect();
        let workflow = rng.bool().then_some(&workflow);
        let sound = problems(&agents, workflow).is_empty();
        rng.shuffle(&mut agents);
        assert_eq!(problems(&agents, workflow).is_empty(), sound, "{agents:#?}");
    }
}
