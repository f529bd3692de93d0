//! Gates that pair the outputs of batches.

use std::time::Duration;

use super::{check, expect};
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step};
use crate::spec::wiring::problems;
use crate::spec::{AgentSpec, Amount, BatchSpec, GateSpec, Missed, OutputSpec, Pairing, ScheduleSpec, When, Window};

fn batched(name: &'static str, consumes: &'static str, outputs: &[OutputSpec]) -> AgentSpec<'static> {
    agent(name, &[GateSpec { batch: Some(BatchSpec { size: Some(2), timeout: None }), ..on(consumes) }], outputs)
}

fn each(name: &'static str) -> OutputSpec {
    OutputSpec { amount: Amount::Each, ..output(name) }
}

fn rank() -> AgentSpec<'static> {
    batched("rank", "Applicant", &[output("Score")])
}

fn pair(name: &'static str, types: [&'static str; 2], outputs: &[OutputSpec]) -> AgentSpec<'static> {
    agent(name, &[gate(&types.map(slot))], outputs)
}

fn write(one: &'static str, other: &'static str) -> AgentSpec<'static> {
    pair("write", [one, other], &[])
}

/// With and without a workflow, and with the agents in either order.
#[track_caller]
fn expect_always(inputs: &[&'static str], agents: &[AgentSpec<'_>], parts: &[&str]) {
    let reversed: Vec<_> = agents.iter().rev().copied().collect();
    for agents in [agents, &reversed] {
        expect(check(inputs, agents), parts);
        expect(problems(agents, None), parts);
    }
}

#[test]
fn a_shared_output_cannot_pair_with_a_request() {
    let problem = "agent `write` pairs `Score` with the `Applicant` of one request, but `Score` comes from a batch of \
                   `rank`, and belongs to every request in it; have `rank` publish one for each input with \
                   `fan_out = each`, or say what pairs with `join(by = ..)` or `scope = global`";
    expect_always(&["Applicant"], &[rank(), write("Applicant", "Score")], &[problem]);
}

#[test]
fn each_way_out_is_accepted() {
    expect_always(&["Applicant"], &[batched("rank", "Applicant", &[each("Score")]), write("Applicant", "Score")], &[]);
    for pairing in [Pairing::Global, Pairing::Join(Window::Unbounded)] {
        let write = agent("write", &[GateSpec { pairing, ..gate(&[slot("Applicant"), slot("Score")]) }], &[]);
        expect_always(&["Applicant"], &[rank(), write], &[]);
    }
}

#[test]
fn descent_counts_on_both_sides() {
    let agents = [
        step("read", "Form", "Applicant"),
        step("file", "Form", "Folder"),
        rank(),
        step("round", "Score", "Grade"),
        batched("phrase", "Grade", &[each("Verdict")]),
        write("Folder", "Verdict"),
    ];
    expect_always(
        &["Form"],
        &agents,
        &["`Verdict` with the `Folder` of one request, but `Verdict` comes from a batch of `rank`"],
    );
}

#[test]
fn an_each_output_and_what_a_schedule_made_belong_to_one_request() {
    let both = batched("rank", "Applicant", &[each("Score"), output("Digest")]);
    expect_always(&["Applicant"], &[both, write("Digest", "Score")], &["`Digest` with the `Score` of one request"]);
    expect_always(&["Applicant"], &[both, write("Applicant", "Score")], &[]);

    let when = When::Every(Duration::from_secs(1));
    let schedule =
        ScheduleSpec { when, source: "", after: None, max_repeats: None, missed: Missed::Once, may_overlap: false };
    let fetch = AgentSpec { schedule: Some(schedule), ..agent("fetch", &[], &[output("Applicant")]) };
    expect_always(&[], &[fetch, rank(), write("Applicant", "Score")], &["of one request"]);
}

#[test]
fn descendants_of_one_batch_may_pair() {
    let branches = [rank(), step("plot", "Score", "Chart"), step("sum", "Score", "Total")];
    expect_always(&["Applicant"], &[&branches[..], &[write("Chart", "Total")]].concat(), &[]);
    expect_always(&["Applicant"], &[&branches[..], &[write("Score", "Total")]].concat(), &[]);

    let keyed = GateSpec { pairing: Pairing::Join(Window::Unbounded), ..gate(&[slot("Applicant"), slot("Score")]) };
    let joined = agent("match", &[keyed], &[output("Offer")]);
    expect_always(&["Applicant"], &[rank(), joined, write("Offer", "Score")], &[]);
}

#[test]
fn outputs_of_two_batches_cannot_pair() {
    for consumed in ["Applicant", "Score"] {
        let agents = [rank(), batched("sum", consumed, &[output("Digest")]), write("Score", "Digest")];
        expect_always(
            &["Applicant"],
            &agents,
            &["a batch of `rank`, with `Digest`, which comes from a batch of `sum`"],
        );
    }
}

#[test]
fn an_answer_from_outside_is_no_request() {
    let inputs = ["Applicant", "Approval"];
    expect_always(&inputs, &[rank(), write("Score", "Approval")], &[]);
    expect_always(&inputs, &[rank(), step("verify", "Approval", "Signed"), write("Score", "Signed")], &[]);
    expect_always(&inputs, &[rank(), batched("audit", "Approval", &[output("Log")]), write("Score", "Approval")], &[]);
    let sends_back = pair("write", ["Score", "Approval"], &[output("Applicant")]);
    expect_always(&inputs, &[rank(), sends_back], &[]);

    let after = [rank(), pair("sign", ["Score", "Approval"], &[output("Signed")]), write("Signed", "Applicant")];
    expect_always(&inputs, &after, &["`Signed` with the `Applicant` of one request"]);
}

#[test]
fn a_loop_hides_no_mistake_and_makes_none_up() {
    let revise = pair("revise", ["Score", "Applicant"], &[output("Applicant")]);
    expect_always(&["Applicant"], &[rank(), revise], &["agent `revise` pairs `Score` with the `Applicant`"]);
    let around = [rank(), step("coach", "Score", "Applicant"), write("Score", "Applicant")];
    expect(check(&["Applicant"], &around), &["agent `write` pairs `Score` with the `Applicant`"]);

    let diamond = [
        step("style", "Draft", "Style"),
        step("facts", "Draft", "Facts"),
        pair("judge", ["Style", "Facts"], &[output("Verdict")]),
        batched("edit", "Verdict", &[output("Draft")]),
    ];
    expect_always(&["Draft"], &diamond, &[]);
}

#[test]
fn one_batch_among_the_producers_is_enough() {
    let agents = [rank(), step("guess", "Applicant", "Score"), write("Applicant", "Score")];
    expect_always(&["Applicant"], &agents, &["comes from a batch of `rank`"]);
    let guessed = GateSpec { from: &["guess", "external"], ..gate(&[slot("Applicant"), slot("Score")]) };
    expect_always(&["Applicant"], &[agents[0], agents[1], agent("write", &[guessed], &[])], &[]);
}

#[test]
fn all_behind_a_batch_gets_one_error() {
    let agents = [rank(), agent("write", &[gate(&[slot("Applicant"), all("Score")])], &[])];
    expect_always(&["Applicant"], &agents, &["waits for `all(Score)`"]);
}
