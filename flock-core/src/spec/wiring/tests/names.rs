//! Duplicate, reserved and misspelt names.

use std::any::TypeId;
use std::time::Duration;

use super::{check, expect};
use crate::data::types::TypeInfo;
use crate::spec::wiring::fixtures::{agent, describe, gate, on, output, slot, step};
use crate::spec::wiring::problems;
use crate::spec::{GateSpec, OutputSpec, SlotSpec, VisibilitySpec};

#[test]
fn agents_of_one_name_are_one_problem() {
    let copy = step("a", "A", "B");
    expect(check(&["A"], &[copy; 3]), &["two agents are named `a`"]);
    expect(problems(&[copy; 2], None), &["another name with `.named(\"..\")`"]);
    expect(check(&["A"], &[copy, step("aa", "A", "B")]), &[]);
}

#[test]
fn a_name_is_neither_empty_nor_external() {
    let agents = [step("", "A", "B"), step("external", "A", "B"), step("externals", "A", "B")];
    expect(problems(&agents, None), &["has an empty name", "is named `external`"]);
}

#[test]
fn types_of_one_name_are_one_problem() {
    let agents = [step("a", "x::A", "B"), step("b", "B", "y::A"), step("c", "y::A", "C")];
    expect(check(&["x::A"], &agents), &["two different types are named `A`: `x::A` and `y::A`"]);
    expect(problems(&[agent("a", &[gate(&[slot("x::A"), slot("y::A")])], &[])], None), &["two different types"]);
}

#[test]
fn the_name_of_workflow_errors_is_taken() {
    expect(problems(&[step("a", "A", "mine::WorkflowError")], None), &["`flock::WorkflowError` and `mine::"]);
}

#[test]
fn types_of_one_path_differ_in_their_id() {
    let same_path = Box::leak(Box::new(TypeInfo { type_id: TypeId::of::<u8>(), ..describe("x::A") }));
    let agents = [step("a", "x::A", "B"), agent("b", &[gate(&[SlotSpec { info: same_path, ..slot("A") }])], &[])];
    expect(problems(&agents, None), &["both defined at `x::A`"]);
}

#[test]
fn one_list_names_a_type_once() {
    expect(problems(&[agent("a", &[gate(&[slot("A"), slot("A")])], &[])], None), &["names `A` in two ways"]);
    expect(problems(&[agent("a", &[on("A")], &[output("B"), output("B")])], None), &["publishes `B` twice"]);
    expect(problems(&[agent("a", &[on("A"), on("A")], &[output("A")])], None), &[]);
}

#[test]
fn a_misspelt_producer_is_one_problem() {
    let gates = [GateSpec { from: &["writter"], ..on("B") }, GateSpec { from: &["writter"], ..on("A") }];
    let agents = [step("writer", "A", "B"), agent("editor", &gates, &[output("C")]), step("printer", "C", "D")];
    expect(check(&["A"], &agents), &["`from(writter)`, but no agent of this workflow is named `writter`"]);
    expect(problems(&agents, None), &["add that agent with `.agent(..)`"]);
}

#[test]
fn a_misspelt_viewer_is_one_problem() {
    let visibility = VisibilitySpec::After(Duration::ZERO, &VisibilitySpec::Private(&["nures"]));
    let outputs = ["B", "C"].map(|name| OutputSpec { visibility, ..output(name) });
    let agents = [agent("doctor", &[on("A")], &outputs), step("nurse", "B", "D"), step("porter", "D", "E")];
    expect(check(&["A"], &agents), &["publishes `B` as `Private(\"nures\")`, but no agent"]);
}
