//! The `flock` command as a real process.
#![allow(clippy::unwrap_used)]

mod evaluating;
mod inbox;
mod inner;
mod mcp;
mod model;
mod nesting;
mod project;
mod reading;
mod rerun;
mod reuse;
mod skills;
mod unfinished;

use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use serde_json::Value;

use crate::project::{Project, Ran};

const TICKET: &str = "{\"text\": \"Help\"}\n";

#[test]
fn a_gate_that_waits_is_told_of_and_a_later_run_fills_it() {
    let project =
        Project::new().edit("[\"Ticket\"]", "[\"Ticket\", \"Approval\"]").edit("[types]", "[types]\nApproval = \"by\"");
    let project = project.edit("\"Triage\"]", "\"Triage\", \"Approval\"]");
    let run = |record: &str| project.flock("run --model invented --store s.db", record);
    run(TICKET).says(1, &["line 1: unknown field `text`", "--type"]);
    run(r#"{"type": "Ticket", "payload": {"text": "a"}, "correlation_id": "c"}"#)
        .says(1, &["line 1: writer holds", "lacks Approval"]);

    let status = project.flock("status c --store s.db", "");
    status.says(0, &["Waiting: runs ended 1", "lacks Approval"]);
    let ticket = status.ids_of("Ticket")[0];
    project.flock(&format!("explain {ticket} --store s.db"), "").says(0, &["sorter fired", "lacks Approval"]);
    project.flock("prune --older-than 0s --store s.db", "").says(0, &["removed: 0"]);

    run(r#"{"type": "Approval", "payload": {"by": "me"}, "correlation_id": "c"}"#).says(0, &["\"type\":\"Reply\""]);
    project.flock("prune --older-than 0s --store s.db", "").says(0, &["removed: 1"]);
}

#[test]
fn a_record_says_which_of_several_artifacts_it_replies_to() {
    let project =
        Project::new().edit("[\"Ticket\"]", "[\"Ticket\", \"Approval\"]").edit("[types]", "[types]\nApproval = \"by\"");
    let project = project.edit("\"Triage\"]", "\"Triage\", \"Approval\"]");
    let run = |record: &str| project.flock("run --model invented --store s.db", record);
    let ticket = r#"{"type": "Ticket", "payload": {"text": "a"}, "correlation_id": "c"}"#;
    run(&format!("{ticket}\n{ticket}")).says(1, &["lacks Approval"]);

    let approval = |more: &str| format!(r#"{{"type": "Approval", "payload": {{"by": "me"}}, {more}}}"#);
    run(&approval(r#""correlation_id": "c""#)).says(1, &["line 1: at writer, this Approval could pair with several"]);
    run(&approval(r#""reply_to": "nothing""#)).says(1, &["line 1: the blackboard has no artifact with the id"]);

    let status = project.flock("status c --store s.db", "");
    let second = status.ids_of("Ticket")[1];
    run(&approval(&format!(r#""reply_to": "{second}""#))).says(1, &["\"type\":\"Reply\""]);
    project.flock(&format!("explain {second} --store s.db"), "").says(0, &["writer fired"]);
}

#[test]
fn a_failure_stays_one_until_it_is_retried() {
    let project = Project::new()
        .edit("[agents.writer]", "[agents.writer]\nmodel = \"openai/m\"")
        .edit("[agents.sorter]", "[agents.sorter]\nmodel = \"openai/m\"\ntimeout = \"1ms\"");
    project.flock("run --store s.db", TICKET).says(1, &["line 1: sorter failed", "failed 1"]);
    project.flock("run --store s.db", TICKET).says(1, &["line 1: sorter failed", "done before 1"]);
    project.flock("status --store s.db", "").says(0, &["Failed\n", "sorter failed"]);
    project.flock("traces", "").says(0, &["publish Ticket"]);
    project.flock("traces --export", "").says(0, &["\"name\":\"invoke_agent sorter\""]);

    let project = project.edit("timeout = \"1ms\"", "");
    assert_eq!(project.flock("retry --store s.db --model invented", "").lines(), [1]);
    assert!(!project.flock("status --store s.db", "").out.contains("Failed"));
}

#[cfg(unix)]
#[test]
fn after_ctrl_c_the_same_command_gives_every_output_and_repeats_nothing() {
    let (project, input, command) = (Project::new(), TICKET.repeat(3000), "run --model invented --store s.db");
    let mut child = project.start(command, &input);
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let first: Value = stdout.by_ref().lines().next().unwrap().unwrap().parse().unwrap();
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    std::io::copy(&mut stdout, &mut std::io::sink()).unwrap();
    Ran::of(child).says(130, &["Stopped"]);

    let resumed = project.flock(command, &input);
    assert_eq!((resumed.code, resumed.lines()), (0, Vec::from_iter(1..=3000)));
    assert!(resumed.outputs().contains(&first));
    project.flock("status --store s.db", "").says(0, &["Artifacts 9000, unfinished runs 0"]);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let project = Project::new();
    let mut child = project.start("run --model invented", TICKET.repeat(100_000));
    drop(child.stdout.take());
    let ran = Ran::of(child);
    assert_eq!((ran.code, &*ran.err), (141, ""));
}

#[test]
fn the_other_commands_describe_it_or_say_what_is_missing() {
    let project = Project::new();
    for (arguments, code, part) in [
        ("check", 0, "sound"),
        ("list", 0, "writer  Ticket, Triage  Reply"),
        ("graph --format dot", 0, "digraph"),
        ("schema Triage", 0, "\"maximum\": 5"),
        ("prompt sorter {\"text\":\"Mayday\"} --model openai/m", 0, "Mayday"),
        ("prompt writer --model openai/m", 0, "Answers the customer."),
        ("init", 1, "cannot make flock.toml"),
        ("run", 1, "DEFAULT_MODEL"),
        ("run missing.jsonl", 1, "cannot read missing.jsonl"),
        ("status", 1, "needs a store"),
        ("cancel c", 1, "needs a store"),
        ("run --store new.db --board east", 1, "`--board` names a board in PostgreSQL"),
        ("status --store typo.db", 1, "there is no store typo.db"),
        ("import flock.toml --store new.db", 1, "flock.toml"),
        ("check --file other.toml", 1, "flock init"),
        ("serve --model invented --bind 0.0.0.0:0", 1, "other machines"),
    ] {
        project.flock(arguments, "").says(code, &[part]);
    }
    project
        .edit("publishes = \"Triage\"", "")
        .flock("check", "")
        .says(1, &["flock.toml:25: agents.writer: agent `writer` consumes `Triage`"]);
}

#[test]
fn check_lists_each_release() {
    let project = Project::new().edit("publishes = \"Triage\"", "publishes = \"Triage\"\nvisibility = \"public\"");
    project.flock("check", "").says(0, &["The wiring is sound.\nsorter releases Triage: public\n"]);
}

#[test]
fn a_run_says_what_was_withheld() {
    let agents = "[agents.desk]\nconsumes = \"Ticket\"\npublishes = \"Note\"\nvisibility = { private = \"desk\" }\n\
                  [agents.clerk]\nconsumes = \"Note\"";
    let project = Project::of(&format!("[types]\nTicket = \"text\"\nNote = \"text\"\n{agents}"));
    let sentence = "of desk is withheld from clerk: it is private to desk";
    project.flock("run --model invented", TICKET).says(1, &[sentence]);
    let record = r#"{"type": "Ticket", "payload": {"text": "a"}, "correlation_id": "c"}"#;
    for _ in 0..2 {
        project.flock("run --model invented --store s.db --envelopes", record).says(1, &[sentence]);
    }
    project.flock("status c --store s.db", "").says(0, &["Withheld\n", sentence]);
}
