//! Records that wait for a person, from one process to the next.
#![cfg(feature = "mcp")]

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::model::{completion, read_request, respond};
use crate::project::{Project, Ran};
use crate::reuse::tickets;

const DEFINITION: &str = r#"
[types]
Ticket = "text"
Reply = "text"

[agents.clerk]
description = "Pays."
consumes = "Ticket"
publishes = "Reply"
context = "none"
mcp = { server = "bank", approve = "pay", approval_within = "2d", approval_by = "finance" }
"#;

/// One mock is both the MCP server and a model, which calls `pay` once and then replies with the result.
struct Desk {
    project: Project,
    options: String,
    /// A `turn` for each request to the model, and a `pay` for each call of the tool.
    log: Arc<Mutex<Vec<&'static str>>>,
}

fn serve(stream: &TcpStream, log: &Mutex<Vec<&'static str>>) -> std::io::Result<()> {
    let Ok(request) = read_request(stream)?.parse::<Value>() else {
        return respond(stream, "405 Method Not Allowed", "");
    };
    if let Some(messages) = request["messages"].as_array() {
        log.lock().push("turn");
        let call = json!({"id": "1", "type": "function", "function": {"name": "pay", "arguments": "{\"cents\": 900}"}});
        let message = match messages.iter().find(|message| message["role"] == "tool") {
            Some(result) => json!({"role": "assistant", "content": json!({"text": result["content"]}).to_string()}),
            None => json!({"role": "assistant", "tool_calls": [call]}),
        };
        return respond(stream, "200 OK", &completion(message));
    }
    let result = match request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bank", "version": "1"},
        }),
        "tools/list" => {
            let schema = json!({"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]});
            json!({"tools": [{"name": "pay", "description": "Pays.", "inputSchema": schema}]})
        }
        "tools/call" => {
            log.lock().push("pay");
            json!({"content": [{"type": "text", "text": "paid"}]})
        }
        _ => return respond(stream, "202 Accepted", ""),
    };
    respond(stream, "200 OK", &json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string())
}

impl Desk {
    fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Vec<_>>>::default();
        let shared = log.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream, &shared));
            }
        });
        let project = Project::of(DEFINITION).with_model_at(format!("{url}/v1"));
        Self { project, options: format!("--model openai/m --mcp bank={url}/mcp"), log }
    }

    fn run(&self, file: &str, words: &str) -> Ran {
        self.project.write(file, tickets(words));
        self.flock(&format!("run {file} {}", self.options))
    }

    fn flock(&self, command: &str) -> Ran {
        self.project.flock(&format!("{command} --store s.db"), "")
    }

    fn questions(&self) -> Vec<String> {
        self.flock("inbox --json").outputs().iter().map(|item| item["id"].as_str().unwrap().to_owned()).collect()
    }

    fn take_log(&self) -> String {
        std::mem::take(&mut *self.log.lock()).join(" ")
    }
}

#[test]
fn a_record_waits_for_its_answer_and_the_same_run_then_repeats_nothing() {
    let desk = Desk::open();
    let waits = ["line 1: clerk waits for a person", "Waiting for a person: records 1", "open questions 1, outputs 0"];
    desk.run("in.jsonl", "a").says(1, &waits);
    let again = desk.run("in.jsonl", "a");
    again.says(1, &waits);
    assert!(!again.err.contains("done before"), "{again:#?}");
    assert_eq!(desk.take_log(), "turn");

    let [id] = desk.questions().try_into().unwrap();
    desk.flock("inbox").says(0, &[&id, "\"cents\":900", "For       finance", "Deadline  20"]);
    desk.flock(&format!("answer {id}")).says(2, &["--approve"]);
    desk.flock(&format!("answer {id} {{\"granted\":1}}")).says(1, &["granted"]);
    desk.flock("answer nothing --approve").says(1, &["nothing"]);
    desk.flock(&format!("answer {id} --approve --by finance")).says(0, &["Answered"]);
    desk.flock(&format!("answer {id} --deny no")).says(1, &["answered already"]);
    desk.flock("inbox").says(0, &["Nothing waits"]);
    assert_eq!(desk.take_log(), "");

    desk.run("in.jsonl", "a").gives(&["1: paid"]);
    assert_eq!(desk.take_log(), "pay turn");
    let last = desk.run("in.jsonl", "a");
    last.gives(&["1: paid"]);
    last.says(0, &["done before 1"]);
    assert_eq!(desk.take_log(), "");
}

#[test]
fn another_input_leaves_a_question_and_an_answer_as_they_are() {
    let desk = Desk::open();
    desk.run("in.jsonl", "a b").says(1, &["open questions 2"]);
    let [denied, open] = desk.questions().try_into().unwrap();
    desk.flock(&format!("answer {denied} --deny fraud")).says(0, &[]);
    desk.run("other.jsonl", "c").says(1, &["left as they are: 2", "open questions 1"]);
    assert_eq!(desk.questions()[0], open);
    assert_eq!(desk.take_log(), "turn turn turn");

    desk.run("in.jsonl", "a b").says(1, &["a person denied it: fraud", "open questions 1, outputs 1"]);
    assert_eq!(desk.take_log(), "turn");
}

#[test]
fn a_question_in_an_inner_workflow_outlasts_another_input() {
    let desk = Desk::open();
    desk.project.write("inner.toml", format!("inputs = ['Ticket']\noutputs = ['Reply']\n{DEFINITION}"));
    desk.project.write("flock.toml", crate::nesting::caller("desk", "inner.toml"));
    let waiting = desk.run("in.jsonl", "a");
    waiting.says(1, &["line 1: desk/clerk waits for a person", "open questions 1"]);
    desk.run("other.jsonl", "b").says(1, &["left as they are: 1", "open questions 1"]);
    assert_eq!(desk.take_log(), "turn turn");

    let question = &desk.flock("inbox --json").outputs()[0];
    let [id, cascade] = ["id", "outermost_correlation_id"].map(|field| question[field].as_str().unwrap());
    waiting.says(1, &[&format!("(cascade {cascade})")]);
    desk.flock(&format!("inbox {cascade}")).says(0, &[&format!("{id}  desk/clerk asks, in the cascade {cascade}")]);
    desk.flock(&format!("answer {id} --approve --by finance")).says(0, &["Answered"]);
    desk.run("in.jsonl", "a").gives(&["1: paid"]);
    assert_eq!(desk.take_log(), "pay turn");
}

#[test]
fn the_work_of_a_record_that_has_left_is_withdrawn_though_it_was_approved() {
    let desk = Desk::open();
    desk.run("in.jsonl", "a").says(1, &[]);
    desk.flock(&format!("answer {} --approve", desk.questions()[0])).says(0, &[]);
    desk.run("in.jsonl", "b").says(1, &["open questions 1"]);
    desk.flock(&format!("retry {}", desk.options)).says(1, &["open questions 1"]);
    assert_eq!(desk.take_log(), "turn turn");
}

#[test]
fn the_commands_say_what_needs_approval_and_what_a_store_is_for() {
    let Desk { project, options, .. } = Desk::open();
    let rule = "each call of pay on bank, by finance, within 2days";
    project.flock(&format!("check {options}"), "").says(0, &[&format!("clerk needs approval for {rule}")]);
    project.flock("graph", "").says(0, &[&format!("approves {rule}")]);
    project.flock("list", "").says(0, &["Inputs:  Ticket\nOutputs: Reply\n"]);
    project.flock("schema flock.Approval", "").says(0, &["granted"]);
    project.flock(&format!("run {options}"), tickets("a")).says(1, &["run it again with `--store`"]);
    project.flock("inbox", "").says(1, &["needs a store"]);
    project.flock(&format!("run {options} --store s.db"), "").says(0, &[]);
    project.flock("reset-budget --store s.db", "").says(1, &["no budget of its own"]);

    let project = project.edit("approve = \"pay\"", "allow = \"look\", approve = \"pay\"");
    project.flock("check", "").says(1, &["mcp.approve: the model does not get the tool `pay`"]);
    project.edit("approve = \"pay\", ", "").flock("check", "").says(1, &["mcp.approval_by: this applies to calls"]);
}
