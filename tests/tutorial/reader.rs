//! Runs the tutorial's commands in one folder, each on the program of its stage, and compares what they print.
#![allow(clippy::unwrap_used)]

mod page;

/// Included for the tests that the reader writes, which so run at every stage that has them.
#[expect(dead_code, reason = "no `main` is called here")]
mod programs {
    include!(concat!(env!("OUT_DIR"), "/stages.rs"));
}

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use flock::serde_json::{self, Value, json};

use self::page::PAGE;

#[test]
fn each_command_prints_what_the_page_shows() {
    let folder = tempfile::tempdir().unwrap();
    let mut has_served = false;
    for (index, stage) in page::stages().iter().enumerate() {
        assert!(stage.console.starts_with("$ cargo run"), "{}", stage.console);
        for entry in stage.console.split("$ cargo run").skip(1) {
            let (line, shown) = entry.split_once('\n').unwrap();
            match arguments(line)[..] {
                ["serve", address] => {
                    serve(index, folder.path(), address, shown.trim());
                    has_served = true;
                }
                ["evaluate"] => {
                    let printed = run(index, folder.path(), &["evaluate"]);
                    let (report, _timings) = printed.rsplit_once('\n').unwrap();
                    assert_eq!(report, shown.trim());
                }
                ref others => assert_eq!(run(index, folder.path(), others), shown.trim(), "stage {index}:{line}"),
            }
        }
    }
    assert!(has_served, "the page was not read to its end");
}

#[test]
fn the_example_is_the_finished_program() {
    let mut example = page::items(include_str!("../../examples/tutorial/main.rs"));
    example.retain(|item| !item.starts_with("//!"));
    example.sort();
    let mut finished = page::stages().pop().unwrap().items;
    finished.sort();
    assert_eq!(example, finished);
}

#[test]
fn the_compile_error_is_the_one_that_the_ui_tests_pin() {
    let pinned = include_str!("../../ui-tests/fail/workflows/agent_left_out.stderr").lines().next().unwrap();
    let error = pinned.replace("`editor`", "`decide`").replace("`Draft`", "`Category`");
    assert!(PAGE.contains(&error), "{error}");
}

/// The words after `--`, split as a shell splits them.
fn arguments(line: &str) -> Vec<&str> {
    let parts = line.trim_start_matches(" --").split('"').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

fn program(stage: usize, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tutorial-stages"));
    command.env("STAGE", stage.to_string()).current_dir(folder);
    command
}

fn run(stage: usize, folder: &Path, arguments: &[&str]) -> String {
    let output = program(stage, folder).args(arguments).output().unwrap();
    assert!(output.status.success(), "stage {stage}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Serves on a free port in place of the page's, and does what the page has the reader do there.
#[tokio::main(flavor = "current_thread")]
async fn serve(stage: usize, folder: &Path, shown_address: &str, shown: &str) {
    let child = program(stage, folder).args(["serve", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut server = KillOnDrop(child);
    let mut stderr = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let printed = stderr.next().unwrap().unwrap();
    let (address, token) = printed.split_once("http://").unwrap().1.split_once("/#token=").unwrap();
    assert_eq!(printed.replace(address, shown_address).replace(token, ".."), shown);

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = |path: &str| format!("http://{address}{path}");
    assert!(text(client.get(url("/"))).await.contains("<html"));

    let inbox: Value = serde_json::from_str(&text(client.get(url("/api/v1/inbox")).bearer_auth(token)).await).unwrap();
    let summary = json!({ "summary": "ada claims 1200 euros: Flight to Tokyo" });
    assert_eq!(inbox["items"][0]["subject"]["payload"], summary);

    let body_of_curl = PAGE.split_once("-d '").unwrap().1.split_once('\'').unwrap().0;
    let artifacts = text(client.post(url("/api/v1/artifacts/sync")).body(body_of_curl)).await;
    assert!(artifacts.contains(r#"{"Pay":15}"#), "{artifacts}");
}

async fn text(request: reqwest::RequestBuilder) -> String {
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}
