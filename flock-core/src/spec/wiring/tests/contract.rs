//! An agent and the workflow that it uses.

use std::time::Duration;

use super::{check, expect};
use crate::spec::wiring::fixtures::{agent, body, calling, gate, inner, on, output, slot, step};
use crate::spec::{
    AgentSpec, Amount, GateSpec, Missed, OutputSpec, ScheduleSpec, SlotSpec, Take, Tenancy, When, WorkflowSpec,
};

fn several(path: &'static str, min: usize, max: usize) -> OutputSpec {
    OutputSpec { amount: Amount::FanOut { min, max }, ..output(path) }
}

fn check_body(workflow: &'static WorkflowSpec, gates: &[GateSpec], outputs: &[OutputSpec]) -> Vec<String> {
    crate::spec::wiring::problems(&[body(workflow, agent("p", gates, outputs))], None)
}

#[test]
fn a_body_takes_only_inputs_and_gives_only_outputs() {
    let workflow = inner(&["a::A"], &["C", "D"], &[step("b", "a::A", "B"), step("c", "B", "C"), step("d", "B", "D")]);
    expect(check_body(workflow, &[on("a::A")], &[output("D")]), &[]);
    expect(check_body(workflow, &[on("a::A")], &[]), &[]);
    expect(check_body(workflow, &[on("a::A"), on("B")], &[]), &["consumes `B`, which is not an input"]);
    expect(
        check_body(workflow, &[on("a::A")], &[output("B")]),
        &["not an output of its workflow `Inner`; name `C` or"],
    );
    expect(check_body(workflow, &[on("other::A")], &[]), &["another type of that name, `a::A`"]);
    expect(check(&["X"], &[calling(workflow, step("p", "X", "Y"))]), &[]);
}

#[test]
fn each_gate_gives_what_the_outputs_need() {
    let both = agent("both", &[gate(&[slot("X"), slot("B")])], &[output("Y")]);
    let workflow = inner(&["A", "B", "C"], &["X", "Y", "Z"], &[both, step("x", "A", "X"), step("z", "C", "Z")]);
    expect(check_body(workflow, &[on("A")], &[output("X")]), &[]);
    expect(check_body(workflow, &[on("A")], &[output("Y")]), &["from `A` alone; add `B` to"]);
    expect(check_body(workflow, &[on("C")], &[output("Y")]), &["from `C` alone; add `A` and `B` to"]);
    let with_maybe = gate(&[slot("A"), SlotSpec { take: Take::Maybe, ..slot("B") }]);
    let with_maybe = GateSpec { deadline: Some(Duration::from_secs(1)), ..with_maybe };
    expect(check_body(workflow, &[with_maybe], &[output("Y")]), &[]);

    let either = [on("A"), on("C")];
    expect(check_body(workflow, &either, &[output("X")]), &["from `C` alone"]);
    expect(check_body(workflow, &either, &[several("X", 0, 1), several("Z", 0, 1)]), &[]);
    expect(check_body(workflow, &either, &[several("Y", 0, 1)]), &["cannot make one"]);
}

#[test]
fn an_input_is_no_output_although_it_has_the_type() {
    let revise = agent("revise", &[gate(&[slot("Draft"), slot("Note")])], &[output("Draft")]);
    let workflow = inner(&["Draft", "Note"], &["Draft"], &[revise]);
    expect(check_body(workflow, &[on("Draft")], &[output("Draft")]), &["add `Note`"]);
}

#[test]
fn a_count_is_refused_only_where_it_can_never_fit() {
    let split = |made| agent("split", &[on("A")], &[made]);
    let problems = |agents: &[_], made| check_body(inner(&["A"], &["C"], agents), &[on("A")], &[made]);
    let each = step("each", "B", "C");
    let three = split(several("B", 3, 5));
    expect(problems(&[three, each], output("C")), &["publishes 1 `C`, but its workflow `Inner` makes at least 3"]);
    expect(problems(&[three, each], several("C", 0, 2)), &["at most 2 `C`"]);
    expect(problems(&[three, each], several("C", 3, 3)), &[]);
    expect(problems(&[three, agent("each", &[on("B")], &[several("C", 4, 4)])], output("C")), &["at least 12"]);

    expect(problems(&[split(several("B", 1, 5)), each], output("C")), &[]);
    expect(problems(&[split(OutputSpec { filtered: true, ..several("B", 3, 3) }), each], output("C")), &[]);
    expect(problems(&[three, agent("each", &[on("B")], &[several("C", 0, 1)])], output("C")), &[]);
    let thrice = gate(&[SlotSpec { take: Take::Count(3), ..slot("B") }]);
    expect(problems(&[three, agent("gather", &[thrice], &[output("C")])], output("C")), &[]);
}

#[test]
fn two_makers_are_too_many_unless_something_may_choose_between_them() {
    let problems = |agents: &[_]| check_body(inner(&["A"], &["C"], agents), &[on("A")], &[output("C")]);
    let (first, x, y) = (step("first", "A", "B"), step("x", "B", "C"), step("y", "B", "C"));
    expect(problems(&[first, x, y]), &["since `x` and `y` both publish `C`"]);

    let hands_off = agent("first", &[on("A")], &[OutputSpec { hand_off: &["x", "y"], ..output("B") }]);
    expect(problems(&[hands_off, x, y]), &[]);
    expect(problems(&[first, AgentSpec { tenancy: Tenancy::One("acme"), ..x }, y]), &[]);
    expect(problems(&[first, x, agent("y", &[GateSpec { watch: &["news"], ..on("B") }], &[output("C")])]), &[]);
}

#[test]
fn a_schedule_is_refused_in_any_inner_workflow() {
    let schedule = ScheduleSpec {
        when: When::Every(Duration::from_secs(1)),
        source: "",
        after: None,
        max_repeats: None,
        missed: Missed::Skip,
        may_overlap: false,
    };
    let ticker = AgentSpec { schedule: Some(schedule), ..agent("ticker", &[], &[]) };
    let caller = calling(inner(&["A"], &[], &[step("a", "A", "B"), ticker]), step("p", "X", "Y"));
    expect(check(&["X"], &[caller]), &["its agent `ticker` has a `schedule(..)`"]);
    let with_backup = AgentSpec { fallback: Some(Box::leak(Box::new(caller))), ..step("q", "X", "Y") };
    expect(check(&["X"], &[with_backup]), &["agent `p` cannot use"]);
}
