//! The commands on a definition whose work is done two workflows deep.

use crate::model::Model;
use crate::project::Project;
use crate::reuse::{NOTHING, envelopes, tickets};
use crate::unfinished::kill_run;

/// Its `Reply` is the name of an output, and `Note` is known only inside.
const INNERMOST: &str = "
inputs = ['Ticket']
outputs = ['Reply']
[types]
Ticket = 'text, key: Optional[float]'
Note = 'text'
Reply = 'text'
[agents.reader]
description = 'Takes notes.'
consumes = 'Ticket'
publishes = 'Note'
[agents.writer]
consumes = 'Note'
publishes = 'Reply'
";

pub(crate) fn caller(name: &str, workflow: &str) -> String {
    format!("[agents.{name}]\nconsumes = 'Ticket'\npublishes = 'Reply'\nworkflow = '{workflow}'\n")
}

fn nested() -> (Project, Model) {
    let model = Model::start();
    let project = Project::of(&caller("desk", "middle.toml")).with_model(&model);
    project.write("middle.toml", format!("inputs = ['Ticket']\noutputs = ['Reply']\n{}", caller("team", "inner.toml")));
    project.write("inner.toml", INNERMOST);
    (project, model)
}

#[test]
fn run_writes_each_output_once_and_reuses_it_until_an_inner_file_changes() {
    let (project, model) = nested();
    project.flock("run --model openai/m", tickets("a b")).gives(&["1: #a", "2: #b"]);
    project.run(&tickets("a b")).gives(&["1: #a", "2: #b"]);
    model.take_requests();
    project.run(&tickets("b c")).gives(&["1: #b", "2: #c"]);
    assert_eq!(model.take_requests(), ["#c", "#c"]);

    project.write("inner.toml", INNERMOST.replace("Takes notes.", "Says #new."));
    project.run(&tickets("b")).gives(&["1: #b #new"]);
}

#[test]
fn a_failure_inside_is_told_once_and_retried_through_its_caller() {
    let (project, _model) = nested();
    let project = project.with_model_at("http://127.0.0.1:0".to_owned());
    for _ in 0..2 {
        let ran = project.run(&tickets("a"));
        ran.says(1, &["line 1: desk failed", "desk/team/reader failed", "failed 1,"]);
        assert_eq!(ran.err.matches("line 1:").count(), 1, "{ran:#?}");
    }
    let status = project.flock("status --store s.db", "");
    assert_eq!(status.out.split_once("Failed\n").unwrap().1.trim().lines().count(), 1, "{status:#?}");
    let retried = project.flock("retry --store s.db --model invented", "");
    assert_eq!((retried.code, retried.lines()), (0, vec![1]), "{retried:#?}");
}

#[test]
fn a_call_that_was_killed_is_resumed_left_for_its_input_or_withdrawn() {
    let (project, model) = nested();
    kill_run(&project, &model, "in.jsonl", &tickets("a b"), &["#a", "#b"]);
    let other = project.run_file("other.jsonl", &tickets("c"));
    other.gives(&["1: #c"]);
    other.says(0, &["left as they are: 2"]);
    assert_eq!(model.take_requests(), ["#c", "#c"]);

    project.run(&tickets("x b")).gives(&["1: #x", "2: #b"]);
    assert_eq!(model.take_requests(), ["#b", "#b", "#x", "#x"]);
    project.flock("status --store s.db", "").says(0, &["unfinished runs 0"]);
    project.run(&tickets("x b")).gives(&["1: #x", "2: #b"]);
    assert_eq!(model.take_requests(), NOTHING);
}

#[test]
fn a_cascade_is_shown_cancelled_and_pruned_with_its_calls() {
    let (project, model) = nested();
    kill_run(&project, &model, "in.jsonl", &envelopes("a@bad"), &["#a"]);
    project.flock("status --store s.db", "").says(0, &["Unfinished\nbad  desk/team/reader\n"]);
    project.flock("prune --older-than 0s --store s.db", "").says(0, &["removed: 0"]);
    project.flock("cancel bad --store s.db", "").says(0, &["Cancelled bad"]);
    project.flock("retry --model openai/m --store s.db", "").gives(&[]);
    assert_eq!(model.take_requests(), NOTHING);

    project.run_file("other.jsonl", &envelopes("b@good")).gives(&["1: #b"]);
    let status = project.flock("status good --store s.db", "");
    let call = status.out.lines().find_map(|line| line.strip_suffix("  by desk/team")).unwrap();
    let inside = project.flock(&format!("status {call} --store s.db"), "");
    let explained = project.flock(&format!("explain {} --store s.db", inside.ids_of("Ticket")[0]), "");
    assert_eq!(explained.out, "desk/team/reader fired on this Ticket, and succeeded\n");
    let trace = ["  invoke_agent desk, until it waits for a workflow", "      invoke_agent desk/team/reader"];
    project.flock("traces good", "").says(0, &trace);

    let rerun = |from| project.flock(&format!("rerun good --from {from} --model openai/m --store s.db"), "");
    rerun("desk/team/writer").says(1, &["rerun from desk"]);
    rerun("desk").says(0, &["\"#b\"", "outputs 1"]);
    project.flock("prune --older-than 0s --store s.db", "").says(0, &["removed: 3"]);
}

#[test]
fn the_commands_that_describe_or_measure_reach_inside() {
    let (project, _model) = nested();
    project.write(
        "flock.toml",
        caller("desk", "middle.toml") + "[agents.critic]\ndescription = 'Frowns.'\nconsumes = 'Ticket'",
    );
    let listed = project.flock("list", "");
    listed.says(0, &["Inputs:  Ticket\nOutputs: Reply\n"]);
    let agents = Vec::from_iter(listed.out.lines().skip(4).filter_map(|line| line.split(' ').next()));
    assert_eq!(agents[..5], ["desk", "desk/team", "desk/team/reader", "desk/team/writer", "critic"]);

    project.write("cases.jsonl", r##"{"input": {"text": "#a"}, "expected": {"text": "#a"}}"##);
    for (arguments, code, part) in [
        ("check", 0, "sound"),
        ("run --type Note", 1, "`Note` is not an input"),
        ("prompt desk/team/reader --model openai/m", 0, "Takes notes."),
        ("prompt critic --model openai/m", 0, "Frowns."),
        ("prompt desk --model openai/m", 1, "name desk/team/reader or desk/team/writer"),
        ("eval cases.jsonl --agent desk --model openai/m", 0, "1.00"),
        ("eval cases.jsonl --agent desk/team/reader --model openai/m", 0, "1.00"),
        ("eval cases.jsonl --agent desk --model openai/m --compare-model invented", 1, "1.000  0.000  -1.000"),
    ] {
        project.flock(arguments, "").says(code, &[part]);
    }
}
