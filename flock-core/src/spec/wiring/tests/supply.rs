//! Slots that nothing fills, and unconnected inputs and outputs.

use std::time::Duration;

use super::{check, expect};
use crate::spec::VisibilitySpec::{After, Inherit, Labelled, Private, Public, Tenant};
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step, workflow};
use crate::spec::wiring::problems;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, Tenancy, VisibilitySpec};

#[test]
fn a_missing_type_does_not_blame_what_is_downstream() {
    let agents = [step("a", "A", "B"), step("c", "C", "D"), step("d", "D", "E")];
    expect(check(&["A"], &agents), &["agent `c` consumes `C`, but nothing provides it"]);
    expect(check(&["A", "C"], &agents), &[]);
    expect(problems(&agents, None), &[]);
}

#[test]
fn every_gate_and_every_all_needs_a_source() {
    expect(check(&["A"], &[agent("a", &[on("A"), on("B")], &[])]), &["consumes `B`, but nothing"]);
    expect(check(&["A"], &[agent("a", &[gate(&[slot("A"), all("B")])], &[])]), &["consumes `B`, but nothing"]);
    expect(problems(&[agent("a", &[], &[output("A")]), step("b", "A", "B")], None), &["`a` can never fire"]);
}

#[test]
fn inputs_and_outputs_are_connected() {
    let found = problems(&[step("a", "A", "B")], Some(&workflow(&["A", "X"], &["B", "Y", "A"])));
    expect(found, &["consumes the input `X`", "publishes the output `Y`", "publishes the output `A`"]);
}

#[test]
fn an_input_needs_a_consumer_that_takes_it_from_outside() {
    let agents = |from| [step("a", "A", "B"), agent("b", &[GateSpec { from, ..on("B") }], &[])];
    expect(check(&["A", "B"], &agents(&["a"])), &["input `B` when it is published from outside"]);
    expect(check(&["A", "B"], &agents(&["a", "external"])), &[]);
}

#[test]
fn workflow_errors_are_always_provided() {
    let handler = agent("handler", &[GateSpec { from: &["a"], ..on("flock::WorkflowError") }], &[output("Alert")]);
    expect(problems(&[step("a", "A", "B"), handler], Some(&workflow(&["A"], &["Alert", "flock::WorkflowError"]))), &[]);
}

#[test]
fn from_names_a_source_of_the_type() {
    let agents = |from| [step("a", "A", "B"), step("b", "A", "C"), agent("c", &[GateSpec { from, ..on("B") }], &[])];
    expect(check(&["A"], &agents(&["b"])), &["only from `b`, which does not publish it; `a` does"]);
    expect(problems(&agents(&["b"]), None), &["only from `b`"]);
    expect(check(&["A"], &agents(&["b", "external"])), &["only from `b` or `external`, none of which provides it"]);
    expect(check(&["A"], &agents(&["external"])), &["`B` is not an input"]);
    expect(problems(&agents(&["external"]), None), &[]);
    expect(check(&["A"], &agents(&["b", "a"])), &[]);
}

#[test]
fn from_that_shuts_out_an_input_is_one_problem() {
    let agents = [step("a", "A", "B"), agent("c", &[GateSpec { from: &["a"], ..on("C") }], &[])];
    expect(check(&["A", "C"], &agents), &["add `external` to `from(..)`"]);
}

#[test]
fn a_tag_is_set_by_a_producer_or_from_outside() {
    let consumer = agent("b", &[GateSpec { tags: &["red", "blue"], ..on("B") }], &[]);
    let agents = |tags| [agent("a", &[on("A")], &[OutputSpec { tags, ..output("B") }]), consumer];
    expect(check(&["A"], &agents(&["green"])), &["only with the tag `red` or `blue`, which `a` does not set"]);
    expect(check(&["A"], &agents(&["green", "blue"])), &[]);
    expect(check(&["A", "B"], &agents(&[])), &[]);
}

#[test]
fn an_agent_does_not_feed_itself() {
    let looping = agent("a", &[on("A"), on("B")], &[OutputSpec { filtered: true, ..output("B") }]);
    expect(check(&["A"], &[looping]), &["can get `B` only from itself"]);
    expect(check(&["A"], &[AgentSpec { prevent_self_trigger: false, ..looping }]), &[]);
}

fn check_visibility(visibility: VisibilitySpec, labels: &'static [&'static str], tenancy: Tenancy) -> Vec<String> {
    let producer = agent("a", &[on("A")], &[OutputSpec { visibility, ..output("B") }]);
    let release = OutputSpec { visibility: Public, ..output("C") };
    let consumer = AgentSpec { labels, tenancy, ..agent("b", &[on("B")], &[release]) };
    check(&["A"], &[producer, consumer, AgentSpec { tenancy, ..step("c", "C", "D") }])
}

#[test]
fn a_consumer_may_see_what_it_consumes() {
    let day = Duration::from_secs(86_400);
    expect(check_visibility(Private(&["c"]), &[], Tenancy::None), &["add \"b\" to that `Private(..)`"]);
    expect(check_visibility(After(day, &Private(&[])), &[], Tenancy::None), &["may never see one"]);
    expect(check_visibility(Labelled(&["x", "y"]), &["x"], Tenancy::None), &["add \"y\" to the `labels(..)` of `b`"]);
    expect(check_visibility(Tenant("acme"), &[], Tenancy::None), &["`tenant = \"acme\"` or `per_tenant`"]);
    expect(check_visibility(Tenant("acme"), &[], Tenancy::One("other")), &["may never see one"]);

    for visibility in [Private(&["c", "b"]), After(day, &Public), Inherit, Labelled(&["y", "x"]), Tenant("acme")] {
        expect(check_visibility(visibility, &["x", "y", "z"], Tenancy::One("acme")), &[]);
        expect(check_visibility(visibility, &["x", "y"], Tenancy::Each), &[]);
    }
}

#[test]
fn one_visible_source_is_enough() {
    let secretive = agent("a", &[on("A")], &[OutputSpec { visibility: Private(&[]), ..output("B") }]);
    expect(check(&["A"], &[secretive, step("open", "A", "B"), step("b", "B", "C")]), &[]);
    expect(check(&["A", "B"], &[secretive, step("b", "B", "C")]), &[]);
}

#[test]
fn every_problem_is_listed_however_many_there_are() {
    let agents: Vec<_> = (0..300).map(|n| step(format!("é{n}").leak(), "A", "B")).collect();
    expect(check(&[], &agents), &["but nothing provides it"; 300]);
}
