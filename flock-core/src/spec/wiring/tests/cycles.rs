//! Cycles that never start or never end, and `all(..)` gates that cannot complete.

use super::{check, expect};
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step};
use crate::spec::wiring::problems;
use crate::spec::{
    AgentSpec, Amount, BatchSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Tenancy, VisibilitySpec, Window,
};

const BATCH: Option<BatchSpec> = Some(BatchSpec { size: Some(2), timeout: None });

fn maybe(name: &'static str) -> OutputSpec {
    OutputSpec { amount: Amount::Optional, ..output(name) }
}

#[test]
fn a_cycle_that_nothing_starts_is_blamed_and_not_what_follows_it() {
    let agents = [
        agent("late", &[on("D")], &[maybe("E")]),
        step("later", "E", "D"),
        step("bridge", "C", "D"),
        agent("b", &[gate(&[slot("A"), slot("B")])], &[output("C")]),
        step("c", "C", "B"),
    ];
    expect(check(&["A"], &agents), &["agent `b` can never fire: it waits for `B`"]);
    expect(check(&["A", "C"], &agents), &[]);
    expect(problems(&agents, None), &[]);
}

#[test]
fn from_can_close_a_cycle_to_the_outside() {
    let a = agent("a", &[GateSpec { from: &["b"], ..on("A") }], &[maybe("B")]);
    let b = agent("b", &[GateSpec { from: &["a"], ..on("B") }], &[output("A")]);
    expect(problems(&[a, b], None), &["add `external` to a `from(..)` in that cycle"]);
}

fn two_agent_cycle(gate: GateSpec, back: OutputSpec) -> Vec<String> {
    problems(&[step("a", "A", "B"), agent("b", &[gate], &[back])], None)
}

#[test]
fn an_endless_cycle_is_spelt_out() {
    expect(two_agent_cycle(on("B"), output("A")), &["never ends: `a` -> B -> `b` -> A -> `a`;"]);
    expect(two_agent_cycle(GateSpec { from: &["a"], ..on("B") }, output("A")), &["never ends"]);
    expect(
        two_agent_cycle(on("B"), OutputSpec { amount: Amount::FanOut { min: 1, max: 2 }, ..output("A") }),
        &["never ends"],
    );
    expect(problems(&[step("a", "A", "A"), step("b", "A", "A"), step("c", "A", "A")], None), &["never ends"]);
}

#[test]
fn separate_endless_cycles_are_separate_problems() {
    let self_triggering = |name, of| AgentSpec { prevent_self_trigger: false, ..step(name, of, of) };
    expect(
        problems(&[self_triggering("b", "B"), step("link", "A", "B"), self_triggering("a", "A")], None),
        &["`b` -> B -> `b`", "`a` -> A -> `a`"],
    );
    expect(problems(&[step("a", "A", "A")], None), &[]);
}

#[test]
fn a_long_cycle_is_shortened() {
    let name = |prefix, n: usize| &*format!("{prefix}{}", n % 1000).leak();
    let agents: Vec<_> = (0..1000).map(|n| step(name("a", n), name("T", n), name("T", n + 1))).collect();
    expect(check(&["T0"], &agents), &["`a7` -> T8 -> .. -> `a0`;"]);
}

#[test]
fn a_cycle_with_a_way_out_is_allowed() {
    for gate in [
        gate(&[SlotSpec { filtered: true, ..slot("B") }]),
        gate(&[SlotSpec { take: Take::Count(2), ..slot("B") }]),
        gate(&[slot("B"), slot("Permit")]),
        GateSpec { batch: BATCH, ..on("B") },
        GateSpec { tags: &["again"], ..on("B") },
        GateSpec { from: &["external"], ..on("B") },
    ] {
        expect(two_agent_cycle(gate, output("A")), &[]);
    }
    for back in [
        maybe("A"),
        OutputSpec { filtered: true, ..output("A") },
        OutputSpec { amount: Amount::FanOut { min: 0, max: 2 }, ..output("A") },
        OutputSpec { visibility: VisibilitySpec::Private(&["b"]), ..output("A") },
    ] {
        expect(two_agent_cycle(on("B"), back), &[]);
    }
}

#[test]
fn a_tenant_may_end_a_cycle() {
    let per_tenant = |agent| AgentSpec { tenancy: Tenancy::Each, ..agent };
    let a = step("a", "A", "B");
    let b = step("b", "B", "A");
    expect(problems(&[per_tenant(a), b], None), &[]);
    expect(problems(&[per_tenant(a), per_tenant(b)], None), &["never ends"]);
}

fn collector() -> AgentSpec<'static> {
    agent("editor", &[gate(&[slot("Brief"), all("Article")])], &[maybe("Issue")])
}

#[test]
fn all_is_not_on_a_cycle_through_its_type() {
    let writer = step("writer", "Brief", "Article");
    let through_articles = [writer, collector(), step("planner", "Issue", "Brief")];
    expect(check(&["Brief"], &through_articles), &["`editor` waits for `all(Article)`, but its own output leads"]);
    let beside_articles = [step("writer", "Tip", "Article"), collector(), step("planner", "Issue", "Brief")];
    expect(check(&["Brief", "Tip"], &beside_articles), &[]);
    let before_articles = [writer, collector(), agent("critic", &[on("Article")], &[maybe("Brief")])];
    expect(check(&["Brief"], &before_articles), &[]);
}

#[test]
fn all_has_no_gate_upstream_that_mixes_cascades() {
    let with = |first: GateSpec| {
        let scout = agent("scout", &[first], &[output("Idea")]);
        check(&["Brief"], &[collector(), step("writer", "Idea", "Article"), scout])
    };
    expect(with(GateSpec { batch: BATCH, ..on("Brief") }), &["depends on `scout`, whose `batch(..)` mixes"]);
    expect(with(GateSpec { pairing: Pairing::Global, ..on("Brief") }), &["whose `scope = global` mixes"]);
    expect(with(GateSpec { pairing: Pairing::Join(Window::Unbounded), ..on("Brief") }), &["whose `join(..)` mixes"]);
    expect(with(on("Brief")), &[]);

    let printer = agent("printer", &[GateSpec { batch: BATCH, ..on("Issue") }], &[output("Run")]);
    expect(check(&["Brief"], &[step("writer", "Brief", "Article"), collector(), printer]), &[]);
}
