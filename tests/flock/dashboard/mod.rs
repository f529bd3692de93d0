//! The dashboard in Chromium. Each test runs a script of `flock-server/tests/pages`, which starts `studio.rs`.

use std::process::Command;

fn run_script(name: &str) {
    let mut node = Command::new("node");
    node.current_dir("../flock-server").arg(format!("tests/pages/{name}.cjs"));
    assert!(node.env("FLOCK_TEST_STUDIO", env!("CARGO_BIN_EXE_studio")).status().unwrap().success());
}

#[test]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
fn values_and_lists_can_be_read() {
    run_script("reading");
}

#[test]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
fn the_address_keeps_the_place() {
    run_script("place");
}

#[test]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
fn the_inbox_takes_each_answer_once() {
    run_script("inbox");
}

#[test]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
fn the_page_tells_the_truth_across_restarts() {
    run_script("truth");
}
