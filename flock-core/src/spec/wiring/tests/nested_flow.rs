//! Visibility on its way into inner workflows and out of them.

use super::expect;
use super::flow::{X, Y, check, declaring, with_labels};
use crate::spec::VisibilitySpec::{Private, Public, Tenant};
use crate::spec::wiring::fixtures::{agent, all, body, calling, gate, inner, on, output, slot, step};
use crate::spec::{AgentSpec, Amount, OutputSpec, Tenancy, VisibilitySpec, WorkflowSpec};

fn delegating(agent: AgentSpec<'static>) -> AgentSpec<'static> {
    AgentSpec { delegates: true, ..agent }
}

/// An agent `p` with the label "x", whose body turns `A` into `B` with these agents.
fn parent(agents: &[AgentSpec<'static>]) -> AgentSpec<'static> {
    with_labels(&["x"], body(inner(&["A"], &["B"], agents), step("p", "A", "B")))
}

#[test]
fn the_error_names_the_inner_agent_the_origin_and_the_ways_out() {
    let p = parent(&[step("a", "A", "B")]);
    let expected = "agent `p/a` consumes `A`, but may never see one: the input `A` is `Labelled(\"x\")`, and that \
                    visibility follows the data: A -> `p` -> A -> `p/a`; either give `p/a` access (add `delegates` to \
                    `p`, or give it its own: add \"x\" to its `labels(..)`), or declare a release (with `visibility = \
                    Public` on an agent before `p` that has access)";
    assert_eq!(check(&[("A", X)], &[p]), [expected]);
    expect(check(&[("A", X)], &[delegating(p)]), &[]);
    expect(check(&[("A", X)], &[parent(&[with_labels(&["x"], step("a", "A", "B"))])]), &[]);
    expect(check(&[("A", Public)], &[p]), &[]);
}

#[test]
fn rights_go_only_as_deep_as_each_caller_delegates() {
    let middle = calling(inner(&["C"], &["D"], &[step("c", "C", "D")]), step("m", "A", "B"));
    for visibility in [X, Private(&["p"]), Tenant("acme")] {
        let problems = |middle, edit: fn(_) -> _| {
            check(&[("A", visibility)], &[edit(AgentSpec { tenancy: Tenancy::Each, ..parent(&[middle]) })])
        };
        expect(problems(delegating(middle), delegating), &[]);
        expect(problems(middle, delegating), &["give `p/m/Inner/c` access (add `delegates` to `p/m`,"]);
        assert!(problems(delegating(middle), |p| p)[0].contains("give `p/m` access (add `delegates` to `p`,"));
    }
}

#[test]
fn an_inner_agent_keeps_its_own_tenant() {
    let of_globex = AgentSpec { tenancy: Tenancy::One("globex"), ..step("a", "A", "B") };
    let p = AgentSpec { tenancy: Tenancy::Each, ..parent(&[of_globex]) };
    expect(check(&[("A", Tenant("acme"))], &[delegating(p)]), &["give `p/a` access (with `tenant = \"acme\"`"]);
    expect(check(&[("A", Tenant("acme"))], &[p]), &["give `p/a` access (with `tenant = \"acme\"`"]);
}

#[test]
fn an_output_may_be_for_a_tenant_that_no_agent_has() {
    let p = parent(&[declaring(Tenant("acme"), "a", "A", "B")]);
    expect(check(&[("A", Public)], &[p]), &["agent `p` gets `B` back"]);
}

#[test]
fn a_name_means_the_agent_of_its_own_workflow_and_a_path_one_further_in() {
    let p = parent(&[step("p", "A", "B")]);
    expect(check(&[("A", Private(&["p"]))], &[p]), &["add \"p/p\" to that `Private(..)`"]);
    expect(check(&[("A", Private(&["p", "p/p"]))], &[p]), &[]);
    expect(check(&[("A", Private(&["p", "p/q"]))], &[p]), &["no agent of this workflow is named `p/q`"]);

    let p = parent(&[declaring(Private(&["p"]), "a", "A", "B"), step("p", "B", "C")]);
    expect(check(&[("A", Public)], &[p]), &["agent `p` gets `B` back from `Inner`, but may never see one: `p/a`"]);
}

#[test]
fn an_output_keeps_both_the_inner_and_the_outer_restriction() {
    let p = parent(&[declaring(X, "a", "A", "B")]);
    let reader = step("reader", "B", "C");
    expect(check(&[("A", Public)], &[p, reader]), &["`p/a` publishes `B` as `Labelled(\"x\")`, and that visibility"]);
    expect(check(&[("A", Public)], &[p, with_labels(&["x"], reader)]), &[]);
    let releasing = AgentSpec { outputs: declaring(Public, "", "A", "B").outputs, ..p };
    expect(check(&[("A", Public)], &[releasing, reader]), &[]);

    let p = delegating(parent(&[declaring(Public, "a", "A", "B")]));
    expect(check(&[("A", X)], &[p, reader]), &["A -> `p` -> B -> `reader`"]);
}

#[test]
fn what_need_not_call_does_not_inherit_from_the_workflow() {
    let p = parent(&[declaring(X, "a", "A", "B")]);
    let reader = step("reader", "B", "C");
    expect(check(&[("A", Public)], &[AgentSpec { has_workflow_body: false, ..p }, reader]), &[]);
    let fallback = Some(&*Box::leak(Box::new(step("backup", "A", "B"))));
    expect(check(&[("A", Public)], &[AgentSpec { fallback, ..p }, reader]), &[]);
}

#[test]
fn a_hidden_output_that_nobody_asks_for_counts_only_if_every_call_makes_it() {
    let problems = |amount| {
        let secret = agent("secret", &[on("A")], &[OutputSpec { visibility: Y, amount, ..output("C") }]);
        let workflow = inner(&["A"], &["B", "C"], &[step("a", "A", "B"), secret]);
        check(&[("A", Public)], &[body(workflow, step("p", "A", "B")), calling(workflow, step("q", "A", "D"))])
    };
    expect(problems(Amount::Optional), &[]);
    expect(problems(Amount::One), &["gets `C` back", "gets `C` back"]);
}

#[test]
fn a_fn_may_give_only_the_input_that_works() {
    let workflow =
        |labels| inner(&["A", "B"], &["C"], &[with_labels(labels, step("a", "A", "C")), step("b", "B", "C")]);
    let problems = |labels| check(&[("A", X)], &[with_labels(&["x"], calling(workflow(labels), step("p", "A", "D")))]);
    expect(problems(&["x"]), &[]);
    assert!(problems(&[])[0].contains("agent `p/Inner/"));
}

#[test]
fn an_inner_input_narrows_what_it_is_given() {
    let narrowed = |visibility: VisibilitySpec| {
        let workflow = inner(&["A"], &["B"], &[with_labels(&["y"], step("a", "A", "B"))]);
        &*Box::leak(Box::new(WorkflowSpec { input_visibilities: vec![visibility].leak(), ..*workflow }))
    };
    let problems = |visibility| check(&[("A", Public)], &[body(narrowed(visibility), step("p", "A", "B"))]);
    expect(problems(Y), &["the input `A` of `Inner` is `Labelled(\"y\")`"]);
    expect(problems(Public), &[]);
}

#[test]
fn what_a_body_collects_restricts_that_input() {
    let gather = agent("gather", &[gate(&[slot("A"), all("C")])], &[output("B")]);
    let p = with_labels(&["x"], body(inner(&["A", "C"], &["B"], &[gather]), AgentSpec { name: "p", ..gather }));
    let source = declaring(X, "source", "A", "C");
    expect(check(&[("A", Public)], &[source, p]), &["C -> `p` -> C -> `p/gather`"]);
    expect(check(&[("A", Public)], &[source, delegating(p)]), &[]);
}

#[test]
fn a_delegated_right_opens_an_edge_inside_the_workflow() {
    // `c` gets only what `released` makes, which it could not see by its own rights.
    let sources =
        [with_labels(&["y"], step("plain", "A", "C")), with_labels(&["y"], declaring(X, "released", "A", "C"))];
    let workflow = inner(&["A"], &[], &[sources[0], sources[1], step("c", "C", "D")]);
    let middle = with_labels(&["x"], body(workflow, agent("m", &[on("A")], &[])));
    let narrowed = WorkflowSpec { input_visibilities: &[Y], ..*workflow };
    let middle = AgentSpec { callees: vec![&*Box::leak(Box::new(narrowed))].leak(), ..middle };
    expect(check(&[("A", Public)], &[middle]), &["agent `m/c` consumes `C`"]);
    expect(check(&[("A", Public)], &[delegating(middle)]), &[]);
}

#[test]
fn each_use_is_judged_by_itself() {
    let workflow = inner(&["A"], &["B"], &[step("a", "A", "B")]);
    let user = |name, from| with_labels(&["x"], calling(workflow, step(name, from, "D")));
    expect(check(&[("A", Public), ("C", X)], &[user("open", "A"), user("shut", "C")]), &["`shut/Inner/a` consumes"]);
}
