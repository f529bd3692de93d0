//! A stored cascade runs again from the command line.

use crate::project::{Project, Ran};

const OPTIONS: &str = "--model invented --store s.db";

fn record(type_name: &str, payload: &str, cascade: &str) -> String {
    format!(r#"{{"type": "{type_name}", "payload": {payload}, "correlation_id": "{cascade}"}}"#) + "\n"
}

fn cascade_of(ran: &Ran) -> &str {
    ran.err.split_once(": a rerun of").unwrap().0
}

#[test]
fn it_prints_the_outputs_of_the_new_cascade_and_says_what_was_reused() {
    let project = Project::new();
    let flock = |command: &str| project.flock(&format!("{command} {OPTIONS}"), "");
    project.flock(&format!("run --envelopes {OPTIONS}"), record("Ticket", r#"{"text": "a"}"#, "c")).says(0, &[]);

    let ran = flock("rerun c --from writer");
    ran.says(0, &[": a rerun of c from writer", "runs 1, reused 1, outputs 1"]);
    let again = cascade_of(&ran);
    assert_eq!(ran.outputs()[0]["correlation_id"], again);
    flock(&format!("status {again}")).says(0, &["Completed: runs ended 2, reused 1", "a rerun of c from writer"]);
    flock("rerun c").says(0, &["runs 2, outputs 1"]);

    let status = flock("status c");
    let triage = status.ids_of("Triage")[0];
    let replace = |json: &str| flock(&format!("rerun c --replace {triage} {json}"));
    replace(r#"{"team":"billing","urgency":5}"#).says(0, &[&format!("with {triage} replaced"), "runs 1, reused 1"]);
    replace(r#"{"team":"billing","urgency":6}"#).says(1, &["urgency"]);
    replace("{team").says(1, &["is not JSON"]);
    flock("rerun typo").says(1, &["no cascade with the id `typo`"]);
    flock("rerun c --from nobody").says(1, &["no agent named `nobody`"]);
    flock("status").says(0, &["Artifacts 12, unfinished runs 0"]);
}

#[test]
fn a_sign_off_is_awaited_anew_and_other_cascades_are_left_alone() {
    let project =
        Project::new().edit("[\"Ticket\"]", "[\"Ticket\", \"Approval\"]").edit("[types]", "[types]\nApproval = \"by\"");
    let project = project.edit("\"Triage\"]", "\"Triage\", \"Approval\"]");
    let run = |records: String| project.flock(&format!("run {OPTIONS}"), records);
    let approval = |cascade: &str| record("Approval", r#"{"by": "me"}"#, cascade);
    run(["c", "other"].map(|cascade| record("Ticket", r#"{"text": "a"}"#, cascade)).concat()).says(1, &[]);
    run(approval("c")).says(0, &["\"type\":\"Reply\""]);

    let ran = project.flock(&format!("rerun c --from sorter {OPTIONS}"), "");
    ran.says(1, &["lacks Approval", "awaited anew: "]);
    assert!(!ran.err.contains("other"), "{ran:#?}");
    run(approval(cascade_of(&ran))).says(0, &["\"type\":\"Reply\""]);
    run(approval("other")).says(0, &["\"type\":\"Reply\""]);
}
