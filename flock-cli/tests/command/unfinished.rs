//! What becomes of the work that a killed process has left in the store.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::model::Model;
use crate::project::Project;
use crate::reuse::{BATCHED, NOTHING, ONE_BY_ONE, desk, envelopes, tickets};

/// Kills a `run` while the model has a request for each of the `held` words.
pub(crate) fn kill_run(project: &Project, model: &Model, name: &str, input: &str, held: &[&'static str]) {
    model.hold(held);
    let mut child = project.start(&project.prepare(name, input), input);
    model.wait_for_requests(held.len());
    child.kill().unwrap();
    child.wait().unwrap();
    model.hold(&[]);
    model.take_requests();
}

#[test]
fn the_work_of_a_record_that_has_left_is_withdrawn() {
    for name in ["in.jsonl", "-"] {
        let (project, model) = desk(ONE_BY_ONE);
        kill_run(&project, &model, name, &tickets("a b"), &["#a", "#b"]);
        project.run_file(name, &tickets("x y b")).gives(&["1: #x", "2: #y", "3: #b"]);
        assert_eq!(model.take_requests(), ["#b", "#x", "#y"]);
        project.flock("status --store s.db", "").says(0, &["unfinished runs 0"]);

        project.run_file(name, &tickets("a b")).gives(&["1: #a", "2: #b"]);
        assert_eq!(model.take_requests(), ["#a"]);
    }
}

#[test]
fn a_batch_is_not_finished_with_a_record_that_has_left() {
    let (project, model) = desk(BATCHED);
    kill_run(&project, &model, "in.jsonl", &tickets("a b"), &["#a"]);
    project.run(&tickets("x b")).gives(&["1: #b #x"]);
    assert_eq!(model.take_requests(), ["#b #x"]);
    project.flock("status --store s.db", "").says(0, &["unfinished runs 0"]);
}

#[test]
fn the_work_of_another_input_or_model_is_left_for_it() {
    let (project, model) = desk(ONE_BY_ONE);
    kill_run(&project, &model, "in.jsonl", &tickets("a"), &["#a"]);
    project.run_file("other.jsonl", &tickets("b")).says(0, &["left as they are: 1", "runs 1"]);
    project.flock("run in.jsonl --model invented --store s.db", "").says(0, &["left as they are: 1", "runs 1"]);
    assert_eq!(model.take_requests(), ["#b"]);
    project.run(&tickets("a")).says(0, &["done before 1", "\"#a\""]);
}

#[test]
fn what_retry_has_finished_counts_only_for_its_own_model() {
    for (retried_with, requests) in [("openai/m", &[][..]), ("invented", &["#a"])] {
        let (project, model) = desk(ONE_BY_ONE);
        kill_run(&project, &model, "in.jsonl", &tickets("a"), &["#a"]);
        assert_eq!(project.flock(&format!("retry --store s.db --model {retried_with}"), "").lines(), [1]);
        model.take_requests();
        project.run(&tickets("a")).gives(&["1: #a"]);
        assert_eq!(model.take_requests(), requests);
    }
}

#[test]
fn the_work_of_a_server_is_neither_done_nor_lost() {
    let (project, model) = desk(ONE_BY_ONE);
    model.hold(&["#served"]);
    let mut server = project.start("serve --bind 127.0.0.1:0 --model openai/m --store s.db", "");
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address =
        log.find_map(|line| Some(line.split_once("http://")?.1.split(['/', ' ']).next()?.to_owned())).unwrap();
    let body = r##"{"type": "Ticket", "payload": {"text": "#served"}}"##;
    let mut stream = TcpStream::connect(&address).unwrap();
    let head = format!("POST /api/v1/artifacts HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json");
    write!(stream, "{head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    if answer.starts_with("HTTP/1.1 2") {
        model.wait_for_requests(1);
    }
    server.kill().unwrap();
    server.wait().unwrap();
    model.hold(&[]);
    assert_eq!(model.take_requests(), ["#served"], "{answer}");

    project.run(&tickets("a")).gives(&["1: #a"]);
    assert_eq!(model.take_requests(), ["#a"]);
    project.flock("retry --model openai/m --store s.db", "").gives(&["null: #served"]);
}

#[test]
fn cancel_removes_a_run_without_executing_any() {
    let (project, model) = desk(ONE_BY_ONE);
    let input = envelopes("a@bad b@good");
    kill_run(&project, &model, "in.jsonl", &input, &["#a", "#b"]);
    project.flock("status --store s.db", "").says(0, &["Unfinished\nbad   writer\ngood  writer"]);
    project.flock("cancel bad --store s.db", "").says(0, &["Cancelled bad"]);
    project.flock("cancel bad --store s.db", "").says(0, &["Nothing of bad is unfinished"]);
    project.flock("cancel typo --store s.db", "").says(1, &["typo"]);
    project.flock("status --store s.db", "").says(0, &["unfinished runs 1"]);
    assert_eq!(model.take_requests(), NOTHING);

    let ran = project.run(&input);
    ran.says(1, &["line 1: it was cancelled"]);
    assert_eq!(ran.texts(), ["2: #b"]);
    assert_eq!(model.take_requests(), ["#b"]);
}

#[test]
fn records_that_share_nothing_are_worked_on_before_the_input_ends() {
    let (project, _model) = desk(ONE_BY_ONE);
    project.run(&tickets("a")).gives(&["1: #a"]);
    let mut child = project.spawn("run --model openai/m --store s.db");
    let mut stdin = child.stdin.take().unwrap();
    let mut outputs = BufReader::new(child.stdout.take().unwrap()).lines();
    for (row, word) in [("text\n#b\n", "#b"), ("#a\n", "#a")] {
        stdin.write_all(row.as_bytes()).unwrap();
        assert!(outputs.next().unwrap().unwrap().contains(word));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}
