//! Tests that need no server. In those of what Temporal has stored, every expected value comes from an earlier Flock.
#![allow(clippy::unwrap_used)]

mod carried;
mod digests;
mod stand_ins;

use std::sync::Arc;
use std::time::Duration;

use super::wiring::WiringLayout;
use crate::board::{Limits, Plan};
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step};
use crate::spec::{AgentSpec, Amount, BatchSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Window};
use crate::{FlockType, WorkflowError};

/// A wiring with every kind of gate. The digests and the recorded states depend on it, so it never changes.
fn every_kind_of_gate() -> Vec<AgentSpec<'static>> {
    let seconds = Duration::from_secs;
    let pair = |first, second| gate(&[slot(first), slot(second)]);
    let paired_by = |pairing, first, second| GateSpec { pairing, ..pair(first, second) };
    let batch = |size, timeout| GateSpec { batch: Some(BatchSpec { size, timeout }), ..on("E") };
    let fan_out = OutputSpec { amount: Amount::FanOut { min: 0, max: 12 }, ..output("B") };
    vec![
        agent("split", &[on("A")], &[fan_out]),
        step("work", "B", "C"),
        agent("review", &[pair("B", "Approval")], &[output("C")]),
        agent("open", &[pair("G", "H")], &[output("C")]),
        agent("all", &[gate(&[slot("A"), all("C")])], &[output("D")]),
        agent("partial", &[gate(&[slot("A"), SlotSpec { take: Take::All { partial: true }, ..slot("D") }])], &[]),
        step("recover", WorkflowError::NAME, "I"),
        agent("recovered", &[gate(&[slot("J"), all("I")])], &[]),
        agent("count", &[gate(&[SlotSpec { take: Take::Count(2), ..slot("B") }])], &[]),
        agent("from", &[GateSpec { from: &["work"], ..pair("C", "B") }], &[]),
        agent("either", &[on("D"), pair("D", "A \"quoted\" naïve's")], &[]),
        agent("join", &[paired_by(Pairing::Join(Window::Unbounded), "E", "G")], &[]),
        agent("timed", &[paired_by(Pairing::Join(Window::Time(seconds(5))), "E", "F")], &[]),
        agent("counted", &[paired_by(Pairing::Join(Window::Count(3)), "E", "F")], &[]),
        agent("global", &[paired_by(Pairing::Global, "F", "G")], &[]),
        agent("batch", &[batch(Some(3), Some(seconds(4)))], &[]),
        agent("sized", &[batch(Some(2), None)], &[]),
        agent("periodic", &[batch(None, Some(seconds(9)))], &[]),
        step("ping", "L", "M"),
        step("pong", "M", "L"),
        agent("judge", &[pair("L", "M")], &[]),
    ]
}

fn limits(is_isolated: bool) -> Limits {
    let max_wait = (!is_isolated).then_some(Duration::from_secs(60));
    Limits { max_agent_iterations: 2, max_waiting: Some(40), max_wait, is_isolated }
}

fn layout(agents: &[AgentSpec<'_>], limits: Limits) -> WiringLayout {
    WiringLayout::new(Arc::new(Plan::flat(agents, None, limits)))
}
