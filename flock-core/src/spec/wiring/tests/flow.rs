//! Inherited visibility that hides an input from its consumer.

use std::time::Duration;

use super::expect;
use crate::spec::VisibilitySpec::{After, Inherit, Labelled, Private, Public, Tenant};
use crate::spec::wiring::fixtures::{agent, all, gate, on, output, slot, step, workflow};
use crate::spec::wiring::problems;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, Tenancy, VisibilitySpec, WorkflowSpec};

pub(super) const X: VisibilitySpec = Labelled(&["x"]);
pub(super) const Y: VisibilitySpec = Labelled(&["y"]);

pub(super) fn check(inputs: &[(&'static str, VisibilitySpec)], agents: &[AgentSpec<'_>]) -> Vec<String> {
    let (types, visibilities): (Vec<_>, Vec<_>) = inputs.iter().copied().unzip();
    problems(agents, Some(&WorkflowSpec { input_visibilities: visibilities.leak(), ..workflow(&types, &[]) }))
}

pub(super) fn with_labels(labels: &'static [&'static str], agent: AgentSpec<'static>) -> AgentSpec<'static> {
    AgentSpec { labels, ..agent }
}

pub(super) fn declaring(
    visibility: VisibilitySpec,
    name: &'static str,
    from: &'static str,
    to: &'static str,
) -> AgentSpec<'static> {
    agent(name, &[on(from)], &[OutputSpec { visibility, ..output(to) }])
}

#[test]
fn the_error_has_the_origin_the_path_and_both_ways_out() {
    let agents = |middle, viewers| {
        let physician = declaring(Private(viewers), "physician", "Visit", "Record");
        [physician, declaring(middle, "nurse", "Record", "Summary"), step("ads", "Summary", "Ad")]
    };
    let expected = "agent `ads` consumes `Summary`, but may never see one: `physician` publishes `Record` as \
                    `Private(\"nurse\")`, and that visibility follows the data: Record -> `nurse` -> Summary -> `ads`; \
                    either give `ads` access (add \"ads\" to that `Private(..)`), or declare a release (add \
                    `visibility = Public` to the `publishes(Summary)` of `nurse`)";
    assert_eq!(check(&[("Visit", Public)], &agents(Inherit, &["nurse"])), [expected]);
    expect(check(&[("Visit", Public)], &agents(After(Duration::ZERO, &Inherit), &["nurse"])), &[expected]);

    expect(check(&[("Visit", Public)], &agents(Inherit, &["nurse", "ads"])), &[]);
    expect(check(&[("Visit", Public)], &agents(Public, &["nurse"])), &[]);
}

#[test]
fn a_restriction_may_begin_at_an_input() {
    expect(check(&[("A", X)], &[step("a", "A", "B")]), &["the input `A` is `Labelled(\"x\")`; either give `a` access"]);
    let chain = [with_labels(&["x"], step("a", "A", "B")), step("b", "B", "C")];
    expect(
        check(&[("A", X)], &chain),
        &["A -> `a` -> B -> `b`; either give `b` access (add \"x\" to its `labels(..)`)"],
    );
    expect(check(&[("A", Private(&["aa"]))], &chain), &["the input `A` is `Private(\"aa\")`, but no agent"]);
}

#[test]
fn a_gate_joins_the_restrictions_of_its_inputs_and_one_visible_source_is_enough() {
    let inputs = [("A", X), ("B", Y)];
    let both = with_labels(&["x", "y"], agent("both", &[gate(&[slot("A"), slot("B")])], &[output("C")]));
    expect(check(&inputs, &[both, with_labels(&["x"], step("c", "C", "D"))]), &["the input `B` is"]);
    expect(check(&inputs, &[both, with_labels(&["x", "y"], step("c", "C", "D"))]), &[]);

    let either = with_labels(&["x", "y"], agent("either", &[on("A"), on("B")], &[output("C")]));
    expect(check(&inputs, &[either, with_labels(&["y"], step("c", "C", "D"))]), &[]);
    expect(check(&inputs, &[either, step("c", "C", "D")]), &["may never see one"]);
}

#[test]
fn a_source_that_an_agent_cannot_see_does_not_widen_its_outputs() {
    let sources = [with_labels(&["x"], step("a", "A", "C")), with_labels(&["y"], step("b", "B", "C"))];
    let agents =
        [sources[0], sources[1], with_labels(&["x"], step("c", "C", "D")), with_labels(&["y"], step("d", "D", "E"))];
    expect(check(&[("A", X), ("B", Y)], &agents), &["A -> `a` -> C -> `c` -> D -> `d`"]);
}

#[test]
fn what_is_collected_must_be_visible_and_restricts_nothing_since_there_may_be_none() {
    let collector = agent("gather", &[gate(&[slot("A"), all("C")])], &[output("D")]);
    let sources = [declaring(X, "a", "A", "B"), with_labels(&["x"], step("b", "B", "C"))];
    expect(check(&[("A", Public)], &[sources[0], sources[1], collector]), &["agent `gather` consumes `C`"]);
    expect(
        check(&[("A", Public)], &[sources[0], sources[1], with_labels(&["x"], collector), step("d", "D", "E")]),
        &[],
    );
}

#[test]
fn a_loop_keeps_a_restriction_unless_it_has_a_release() {
    let writer = with_labels(&["x"], agent("writer", &[on("A"), on("Critique")], &[output("Draft")]));
    let critique = |visibility| OutputSpec { visibility, filtered: true, ..output("Critique") };
    let critic = |visibility| with_labels(&["x"], agent("critic", &[on("Draft")], &[critique(visibility)]));
    let reader = step("reader", "Draft", "B");
    expect(check(&[("A", X)], &[reader, critic(Inherit), writer]), &["A -> `writer` -> Draft -> `reader`"]);
    expect(check(&[("A", X)], &[reader, critic(Public), writer]), &[]);
}

#[test]
fn a_per_tenant_agent_releases_all_but_the_tenant() {
    let secret = with_labels(&["x"], declaring(X, "a", "A", "B"));
    let each = |agent| AgentSpec { tenancy: Tenancy::Each, ..agent };
    let agents = |tenancy| {
        [
            each(secret),
            each(with_labels(&["x"], declaring(Public, "b", "B", "C"))),
            AgentSpec { tenancy, ..step("c", "C", "D") },
        ]
    };
    let inputs = [("A", Tenant("acme"))];
    expect(check(&inputs, &agents(Tenancy::None)), &["the input `A` is `Tenant(\"acme\")`"]);
    expect(check(&inputs, &agents(Tenancy::One("globex"))), &["a `per_tenant` agent never lifts its tenant"]);
    expect(check(&inputs, &agents(Tenancy::One("acme"))), &[]);
    expect(check(&inputs, &agents(Tenancy::Each)), &[]);
    expect(check(&[("A", Public)], &agents(Tenancy::None)), &[]);
}

#[test]
fn a_handler_must_be_able_to_see_some_error() {
    let worker = with_labels(&["x"], step("a", "A", "B"));
    let handler = step("handler", "flock::WorkflowError", "Alert");
    expect(check(&[("A", X)], &[worker, handler]), &["A -> `a` -> WorkflowError -> `handler`"]);
    expect(
        check(&[("A", X)], &[worker, with_labels(&["x"], handler), step("pager", "Alert", "C")]),
        &["agent `pager`"],
    );
    expect(check(&[("A", X), ("D", Public)], &[worker, handler, step("d", "D", "E")]), &[]);
}

#[test]
fn without_a_workflow_only_a_gate_that_takes_no_publish_is_shut_out() {
    let sources = [
        declaring(X, "a", "A", "B"),
        with_labels(&["x"], agent("b", &[GateSpec { from: &["a"], ..on("B") }], &[output("C")])),
    ];
    let consumer = |from| agent("c", &[GateSpec { from, ..on("C") }], &[]);
    expect(problems(&[sources[0], sources[1], consumer(&["b"])], None), &["B -> `b` -> C -> `c`"]);
    expect(problems(&[sources[0], sources[1], consumer(&[])], None), &[]);
}

#[test]
fn each_agent_that_is_shut_out_is_one_problem_and_a_long_path_has_a_gap() {
    let name = |letter: char, nth: usize| &*format!("{letter}{nth}").leak();
    let mut agents: Vec<_> =
        (0..200).map(|n| with_labels(&["x"], step(name('a', n), name('T', n), name('T', n + 1)))).collect();
    agents.extend([step("later", "U", "V"), step("out", "T200", "U"), step("early", "T1", "W")]);
    let mut found = check(&[("T0", X)], &agents);
    found.sort();
    expect(found, &["agent `early`", "T3 -> `a3` -> .. -> T197 -> `a197` -> T198"]);
}
