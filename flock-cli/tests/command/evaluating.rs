//! `flock eval`, against a model that sorts by keywords.

use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::model::{completion, read_request, respond};
use crate::project::Project;

const CASES: &str =
    "name,text,team,urgency\npaid,I paid twice,Billing,2\ncrash,It crashes,technical,2\nhello,Hello,other,1\n";

const JUDGES: &str = r#"
inputs = ["Ticket", "Triage", "Reference"]
outputs = ["Verdict"]

[types]
Ticket = "text: str"
Triage = "team: str"
Reference = "hint: str"
Verdict = "reason: str, is_fair: bool"

[agents.critic]
consumes = ["Ticket", "Triage", "Reference"]
publishes = "Verdict"
"#;

/// The starter's project with `cases.csv`, and each request that its model gets. `openai/poor` always says `other`, and
/// `openai/down` fails.
fn desk() -> (Project, Arc<Mutex<Vec<Value>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new().with_model_at(format!("http://{}/v1", listener.local_addr().unwrap()));
    project.write("cases.csv", CASES);
    let requests = Arc::<Mutex<Vec<Value>>>::default();
    let seen = requests.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let body = read_request(&stream).unwrap();
            let request: Value = body.parse().unwrap();
            let team = match &request["model"] {
                model if model == "poor" => "other",
                _ if body.contains("paid") => "billing",
                _ if body.contains("crashes") => "technical",
                _ => "other",
            };
            let answer = match () {
                () if body.contains("is_fair") => json!({"reason": "", "is_fair": body.contains("FAIR")}),
                () if body.contains("subject") => json!({"subject": "Hi", "body": "Sorry"}),
                () => json!({"team": team, "urgency": 2}),
            };
            let status = if request["model"] == "down" { "401 Unauthorized" } else { "200 OK" };
            seen.lock().push(request);
            _ = respond(&stream, status, &completion(json!({"role": "assistant", "content": answer.to_string()})));
        }
    });
    (project, requests)
}

#[track_caller]
fn report(project: &Project, arguments: &str) -> Value {
    let ran = project.flock(&format!("eval --json {arguments}"), "");
    ran.says(0, &[]);
    ran.out.parse().unwrap()
}

fn means(report: &Value) -> Value {
    report["scores"].as_object().unwrap().iter().map(|(name, score)| (name, score["mean"].clone())).collect()
}

#[test]
fn each_field_that_the_cases_give_is_scored_and_no_store_is_made() {
    let (project, requests) = desk();
    let wanted = json!({"match": 2.0 / 3.0, "Triage.team": 1.0, "Triage.urgency": 2.0 / 3.0});
    let of_agent = report(&project, "cases.csv --agent sorter --model openai/good --repeats 2 --store s.db");
    assert_eq!((means(&of_agent), requests.lock().len()), (wanted.clone(), 6));
    assert_eq!(
        of_agent["confusion"]["Triage.team"]["billing"]["got"],
        json!({"billing": 2, "technical": 0, "other": 0})
    );
    assert_eq!(of_agent["cases"][2]["scores"]["Triage.urgency"], 0.0);
    assert_eq!(of_agent["cases"][2]["trials"][1]["outputs"][0]["payload"], json!({"team": "other", "urgency": 2}));
    project.flock("status --store s.db", "").says(1, &["there is no store s.db"]);

    let of_workflow = report(&project, "cases.csv --model openai/good");
    assert_eq!((means(&of_workflow), requests.lock().len()), (wanted, 12));
    project.flock("eval cases.csv --model openai/good", "").says(0, &["SupportDesk on 3 cases", "0.667", "hello"]);
}

#[test]
fn a_case_may_expect_a_label_some_fields_or_outputs_by_type() {
    let (project, _) = desk();
    for (name, content) in [
        ("a.csv", "input;label\nI paid;BILLING\nHello;technical"),
        (
            "a.jsonl",
            "{\"text\": \"I paid\", \"team\": \"billing\"}\n{\"input\": \"Hello\", \"expected\": \"Technical\"}",
        ),
        (
            "a.yaml",
            "- {input: I paid, expected: {Triage: {team: billing}}}\n- {input: Hello, expected: {team: technical}}",
        ),
    ] {
        project.write(name, content);
        for subject in ["", " --agent sorter"] {
            let scores = means(&report(&project, &format!("{name} --model openai/good{subject}")));
            assert_eq!(scores, json!({"match": 0.5}), "{content}{subject}");
        }
    }
    project.write("a.csv", "text,team,urgency,subject\nI paid,billing,1,Hi");
    assert_eq!(means(&report(&project, "a.csv --agent writer --model openai/good")), json!({"match": 1.0}));
}

#[test]
fn a_drop_below_the_baseline_exits_with_1_and_leaves_it_as_it_was() {
    let (project, requests) = desk();
    let eval = |more: &str| project.flock(&format!("eval cases.csv --agent sorter {more}"), "");
    eval("--model openai/good --save base.json").says(0, &[]);
    eval("--model openai/good --baseline base.json").says(0, &["no regression"]);
    eval("--model openai/poor --baseline base.json --save base.json").says(1, &["regression in", "was not written"]);
    eval("--model openai/poor --baseline base.json --json").says(1, &["\"is_regression\": true"]);
    eval("--model openai/poor --baseline base.json --tolerance 0.7").says(0, &["no regression"]);
    eval("--model openai/down --save base.json").says(1, &["every case has failed"]);
    eval("--model openai/poor --baseline base.json").says(1, &["regression in"]);

    requests.lock().clear();
    eval("--model openai/good --save cases.csv").says(1, &["would replace cases.csv, which is not a baseline"]);
    eval("--model openai/good --save nowhere/base.json").says(1, &["no folder nowhere"]);
    eval("--model openai/good --tolerance 0.1").says(2, &[]);
    project.write("cases.csv", CASES.replace("Hello", "Bye"));
    eval("--model openai/good --baseline base.json").says(1, &["measured on other cases"]);
    assert!(requests.lock().is_empty());
}

#[test]
fn two_models_are_compared_also_for_an_agent_that_names_its_own() {
    let (project, _) = desk();
    let both = report(&project, "cases.csv --model openai/poor --compare-model openai/good");
    assert_eq!(
        (&means(&both)["Triage.team"], &means(&both["compared_model"])["Triage.team"]),
        (&json!(1.0 / 3.0), &json!(1.0))
    );

    let project = project.edit("[agents.sorter]", "[agents.sorter]\nmodel = \"openai/good\"");
    project
        .flock("eval cases.csv --agent sorter --compare-model openai/poor", "")
        .says(1, &["With openai/poor", "regression in"]);
    assert_eq!(means(&report(&project, "cases.csv --agent sorter --model openai/poor"))["match"], 0.0);
    let project = project.edit("[agents.writer]", "[agents.writer]\nmodel = \"openai/good\"");
    project.flock("eval cases.csv --compare-model openai/poor", "").says(1, &["would change nothing"]);
}

#[test]
fn a_judge_sees_the_input_the_output_and_a_reference_and_keeps_its_model() {
    let (project, requests) = desk();
    project.write("judges.toml", JUDGES);
    project.write("a.csv", "text,hint\nI paid,FAIR\nHello,no");
    let judged = "--agent sorter --judge critic --judge-file judges.toml --model openai/good";
    let both = report(&project, &format!("a.csv {judged} --judge-model openai/wise --compare-model openai/poor"));
    assert_eq!((means(&both), means(&both["compared_model"])), (json!({"critic": 0.5}), json!({"critic": 0.5})));
    let of_judge = Vec::from_iter(requests.lock().iter().filter(|it| it["model"] == "wise").map(Value::to_string));
    assert_eq!(of_judge.len(), 4);
    assert!(of_judge.iter().any(|request| ["I paid", "billing", "FAIR"].iter().all(|part| request.contains(part))));

    project.flock(&format!("eval cases.csv {judged}"), "").says(1, &["`paid`: a judge consumes `Reference`"]);
    project.flock(&format!("eval a.csv {judged} --judge-model openai/down"), "").says(1, &["no case got a verdict"]);
    project.flock("eval a.csv --agent sorter --judge writer --model openai/good", "").says(1, &["cannot be a judge"]);
}

#[test]
fn a_judge_of_the_flock_is_no_part_of_the_workflow_that_it_scores() {
    let (project, requests) = desk();
    let critic = "[agents.critic]\nconsumes = \"Reply\"\npublishes = \"Verdict\"\n\n[agents.sorter]";
    let project =
        project.edit("[agents.sorter]", critic).edit("[types]", "[types]\nVerdict = \"reason: str, is_fair: bool\"");
    let project = project.edit("[\"Reply\"]", "[\"Reply\", \"Verdict\"]");
    let scores = means(&report(&project, "cases.csv --judge critic --model openai/good"));
    assert_eq!((&scores["Triage.team"], &scores["critic"], requests.lock().len()), (&json!(1.0), &json!(0.0), 9));
}

#[test]
fn a_bad_case_is_named_before_any_model_is_called() {
    let (project, requests) = desk();
    for (name, content, message) in [
        ("a.csv", "text,urgency\na,1\nb,9", "a.csv: line 3: `expected.Triage.urgency`"),
        ("a.csv", "text,taem\na,other", "no column of expected values"),
        ("a.csv", "text,label\na,biling", "line 2: `expected`: `biling` is no label"),
        ("a.jsonl", r#"{"input": "a", "expected": {"taem": "other"}}"#, "line 1: `expected.Triage.taem`"),
        ("a.jsonl", r#"{"input": {"text": 1}, "expected": "other"}"#, "line 1: `input.Ticket.text`"),
        ("a.jsonl", "", "there are no cases"),
    ] {
        project.write(name, content);
        project.flock(&format!("eval {name} --agent sorter --model openai/good"), "").says(1, &[message]);
    }
    project.flock("eval cases.csv --agent sortre", "").says(1, &["there is no agent `sortre`, only sorter, writer"]);
    let twice = Project::new().edit("subject: str", "urgency: int");
    twice.write("a.csv", CASES);
    twice.flock("eval a.csv --model invented", "").says(1, &["name it as one of `Triage.urgency`, `Reply.urgency`"]);
    assert!(requests.lock().is_empty());

    project.write("a.yaml", "cases: [{inputs: a, expected_output: other}]\nevaluators: [{LLMJudge: Kind}]");
    project.flock("eval a.yaml --model openai/good", "").says(0, &["Flock does not run them: `LLMJudge`"]);
}
