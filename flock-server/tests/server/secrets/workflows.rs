//! Random workflows in which no agent declares a visibility.

use fastrand::Rng;
use flock_core::{Definition, FlockBuilder, Registry, flock_tool, flock_type};
use serde_json::{Value, json};

pub(super) const TYPES: [&str; 5] = ["A", "B", "C", "D", "E"];
pub(super) const INPUTS: [&str; 2] = ["A", "B"];
pub(super) const CASCADES: [&str; 2] = ["one", "two"];
pub(super) const AGENTS: [&str; 5] = ["p", "q", "r", "s", "t"];
/// They consume everything, and have no label that a secret has.
pub(super) const OUTSIDERS: [&str; 2] = ["spy", "mole"];

/// The other types have these fields too. This one is Rust, since `ancestor` needs that.
#[flock_type]
pub(super) struct A {
    pub(super) text: String,
    key: i64,
    depth: i64,
}

/// Says it again.
#[flock_tool]
async fn echo(text: String) -> String {
    text
}

fn random_gate(rng: &mut Rng, known: &[&str]) -> Value {
    let mut types = known.to_vec();
    rng.shuffle(&mut types);
    match rng.u8(..10) {
        0 => json!({ "types": types[..2] }),
        1 => json!({ "types": types[..2], "join": { "by": "key" } }),
        2 => json!({ "types": types[0], "all": types[1], "partial": true }),
        3 => json!({ "types": types[0], "batch": { "size": 2, "timeout": "1s" } }),
        4 => json!({ "types": "WorkflowError" }),
        _ => json!({ "types": types[0] }),
    }
}

fn random_agent(rng: &mut Rng, nth: usize) -> Value {
    let known = &TYPES[..(2 + nth).min(TYPES.len())];
    // The `where` ends the loops.
    let mut output = json!({ "type": TYPES[rng.usize(1..=known.len().min(4))], "where": { "depth": { "max": 2 } } });
    if rng.u8(..5) == 0 {
        output["fan_out"] = 2.into();
    }
    let mut agent = json!({ "consumes": random_gate(rng, known), "publishes": output, "tools": "echo" });
    agent["context"] = ["past", "past", "cascade", "board"][rng.usize(..4)].into();
    agent["retries"] = rng.u8(..2).into();
    if rng.u8(..6) > 0 {
        agent["labels"] = "top".into();
    }
    match rng.u8(..4) {
        0 => agent["tenant"] = "acme".into(),
        1 | 2 => agent["per_tenant"] = true.into(),
        _ => {}
    }
    agent
}

/// One that passes the checks of its wiring.
pub(super) fn random(rng: &mut Rng) -> FlockBuilder {
    let everything = Vec::from_iter(TYPES.iter().chain(&["WorkflowError"]).map(|name| json!({ "types": name })));
    loop {
        let mut definition = Definition::new("Random")
            .agent(OUTSIDERS[0], json!({ "consumes": everything, "context": "board" }))
            .agent(OUTSIDERS[1], json!({ "consumes": everything, "tenant": "globex", "labels": "low" }));
        for name in &TYPES[1..] {
            definition = definition.signature(name, "text, key: int, depth: int");
        }
        for (nth, name) in AGENTS.into_iter().enumerate() {
            definition = definition.agent(name, random_agent(rng, nth));
        }
        if let Ok(builder) = definition.builder(&Registry::new().flock_type::<A>().tool(echo)) {
            return builder;
        }
    }
}
