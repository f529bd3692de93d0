//! The program as its users run it.

use std::process::Command;

use serde_json::{Value, json};

/// What the program prints, if it succeeds.
fn escalation(arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_escalation"));
    let output = command.args(arguments).env_clear().output().expect("the program starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("it prints text")
}

#[test]
fn each_ticket_gives_one_report_without_personal_data() {
    let printed = escalation(&["run", "tickets.jsonl"]);
    let mut lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).expect("it is JSON")).collect();
    lines.sort_by_key(|printed| printed["line"].as_u64());
    let reports: Vec<_> = lines.iter().map(|printed| &printed["payload"]).collect();
    let first = json!({
        "problem": "Checkout gives error 502 with the card [card].",
        "comments": ["Call me on [number], or write to [email].", "It works with another browser."],
        "removed": 3,
    });
    let second = json!({ "problem": "The invoice has the wrong total.", "comments": [], "removed": 0 });
    assert_eq!(reports, [&first, &second]);
}

#[test]
fn each_use_of_the_library_has_its_own_agents() {
    let graph = escalation(&["graph", "--format", "dot"]);
    assert!(graph.contains("\"redactor/mask\"") && graph.contains("\"report/Redacting/mask\""), "{graph}");
    assert_eq!(escalation(&["check"]).trim(), "The wiring is sound.\nreport releases VendorReport: public");
}
