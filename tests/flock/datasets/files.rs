use serde_json::json;

use super::*;

#[track_caller]
fn refuses<T: std::fmt::Debug>(result: flock::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn every_format_gives_the_same_cases() {
    let wanted = [(ticket("Paid twice"), Route::Billing), (ticket("007"), Route::NeedsReview)];
    let lines = concat!(
        r#"{"inputs": {"text": "Paid twice"}, "expected_output": "billing"}"#,
        "\n\n",
        r#"{"input": "007", "expected": "NeedsReview"}"#
    );
    let flat = r#"[{"text": "Paid twice", "label": "Billing"}, {"text": "007", "route": "needs-review"}]"#;
    let yaml =
        "cases:\n- inputs: {text: Paid twice}\n  expected_output: billing\n- input: 007\n  expected: Needs review\n";
    for (name, content) in [
        ("a.jsonl", lines),
        ("a.JSONL", &format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n"))),
        ("a.json", lines),
        ("a.json", flat),
        ("a.json", &format!("{{\"$schema\": \"a_schema.json\", \"cases\": {flat}}}")),
        ("a.yaml", yaml),
        ("a.yml", yaml.strip_prefix("cases:").unwrap()),
        ("a.csv", "text,expected\nPaid twice,billing\n007,needs_review\n"),
        ("a.csv", "Cases of May\n\nRoute;Input\r\nBILLING;Paid twice\r\n;\r\nNeeds review;007"),
        ("a.tsv", "inputs.text\tExpected output\nPaid twice\tbilling\n007\tneeds_review\n"),
    ] {
        let cases = open::<Ticket, Route>(name, content).unwrap();
        assert_eq!((pairs(&cases), names(&cases)), (wanted.to_vec(), vec!["Case 1", "Case 2"]), "{content}");
    }
    assert_eq!(pairs(&Dataset::<Ticket, Route>::from_json_lines(lines).unwrap()), wanted);
}

#[test]
fn the_expected_value_may_be_a_plain_one_or_absent() {
    fn expected<T: CaseValue + Clone>(name: &str, content: &str) -> Vec<T> {
        open::<Ticket, T>(name, content).unwrap().iter().map(|case| case.expected().clone()).collect()
    }
    assert_eq!(expected::<bool>("a.csv", "text,label\na,Yes\nb,0"), [true, false]);
    assert_eq!(expected::<bool>("a.yaml", "- {input: a, label: yes}\n- {input: b, label: 0}"), [true, false]);
    assert_eq!(expected::<String>("a.yaml", "- {input: a, label: no}\n- {input: b, label: 12e45}"), ["no", "12e45"]);
    assert_eq!(expected::<f64>("a.yaml", "- {input: a, label: 1e3}\n- {input: b, label: 1.5e-3}"), [1000.0, 0.0015]);
    assert_eq!(expected::<f64>("a.jsonl", r#"{"input": "a", "label": "12.25"}"#), [12.25]);
    refuses(open::<Ticket, f64>("a.jsonl", r#"{"input": "a", "label": "1.234"}"#), &["`expected`: invalid type"]);
    assert_eq!(expected::<f64>("a.csv", "text;expected\na;1,5"), [1.5]);
    assert_eq!(expected::<Option<u8>>("a.csv", "text,expected\na,\nb,2"), [None, Some(2)]);
    assert_eq!(expected::<()>("a.csv", "text\na"), [()]);
    refuses(open::<Ticket, String>("a.csv", "text,expected\na,b\nc,"), &["line 3: it has no expected value"]);
}

#[test]
fn inputs_of_several_types_go_by_position_by_type_or_by_field() {
    let customer = Customer { name: "A".to_owned(), orders: 2 };
    let triage = Triage { team: Route::Billing, urgency: 3, text: Some("b".to_owned()) };
    let with_inputs = |inputs| json!({"inputs": inputs, "expected": {"team": "Billing", "urgency": 3.0, "text": "b"}});
    for (name, content) in [
        ("a.jsonl", with_inputs(json!([{"text": "a"}, {"name": "A", "orders": 2}])).to_string()),
        ("a.jsonl", with_inputs(json!({"customer": {"name": "A", "orders": 2}, "Ticket": "a"})).to_string()),
        ("a.jsonl", with_inputs(json!({"text": "a", "name": "A", "orders": 2})).to_string()),
        ("a.csv", "text,name,orders,team,urgency,expected_text\na,A,2,billing,3,b".to_owned()),
        ("a.csv", "ticket.text,Customer name,orders,expected.team,urgency,triage.text\na,A,2,billing,3,b".to_owned()),
    ] {
        let cases = open::<(Ticket, Customer), Triage>(name, &content).unwrap();
        assert_eq!(pairs(&cases), [((ticket("a"), customer.clone()), triage.clone())], "{content}");
        assert!(names(&cases) == ["Case 1"] && cases.notes().is_empty(), "{content}");
    }
    let lacking = open::<(Ticket, Customer), ()>("a.jsonl", r#"{"inputs": ["a", {"name": "A"}]}"#);
    refuses(lacking, &["line 1: `input.Customer`: missing field `orders`"]);
}

#[test]
fn an_error_names_the_file_the_line_and_the_field() {
    let good = r#"{"input": "a", "expected": {"team": "billing", "urgency": 1}}"#;
    for (old, new, message) in [
        ("1}", "9}", "`expected.urgency`: must be"),
        ("\"a\"", "\"\"", "`input.text`: must have"),
        ("billing", "sales", "`expected.team`: `sales` is not one of billing, needs_review"),
        ("1}", "1, \"txet\": 2}", "`expected.txet`: there is no such field"),
        (", \"urgency\": 1", "", "`expected`: missing field `urgency`"),
        ("expected", "expcted", "it has no expected value: give it as `expected`, which is not among `expcted`"),
    ] {
        let bad = good.replace(old, new);
        for (name, content) in [
            ("a.jsonl", format!("{good}\n\n{bad}")),
            ("a.json", format!("{{\"cases\": [\n{good},\n{bad}]}}")),
            ("a.yaml", format!("cases:\n- {good}\n- {bad}")),
        ] {
            refuses(open::<Ticket, Triage>(name, content), &[&format!("{name}: line 3: {message}")]);
        }
    }
    let table = |content: &str| open::<Ticket, Triage>("a.csv", content);
    refuses(
        table("text,team,urgency\na,billing,9\nb,sales,1"),
        &["line 2: `expected.urgency`", "line 3: column `team`"],
    );
    refuses(table("text,team,urgency\nTotal,billing,1\nTotal,,1"), &["a.csv: line 3: it is a row of totals"]);
    refuses(table("text,team\na,billing"), &["lacks `urgency`"]);
    refuses(
        table("name,text,team,urgency\nx,a,billing,1\nx,b,billing,1"),
        &["line 3: the case on line 2 is named `x`"],
    );
    refuses(open::<Ticket, Route>("a.csv", "text,team\na,billing"), &["no column of expected values: `expected`"]);
    refuses(open::<Ticket, Route>("a.yaml", "cases: []\nevaluator: []"), &["evaluator", "line 2"]);
    refuses(open::<Ticket, Route>("a.yaml", b"cases:\n- input: \xe9"), &["line 2: the text is not UTF-8"]);
    refuses(open::<Ticket, Route>("a.xlsx", ""), &["ends with .jsonl"]);
    refuses(
        Dataset::<Ticket, Route>::from_json_lines(&"{x}\n".repeat(99)),
        &["line 10: it is not JSON", "nothing after"],
    );
}

#[test]
fn what_names_no_field_is_told_of_and_kept() {
    let cases = open::<Ticket, Route>("a.csv", "Name,text,expected,source\nfirst,a,billing,mail").unwrap();
    assert_eq!((names(&cases), cases.cases()[0].metadata()), (vec!["first"], &json!({"source": "mail"})));
    assert_eq!(cases.notes(), ["These name no field, and are kept as metadata: `source`"]);

    let line = r#"{"id": 7, "inputs": {"text": "a", "age": 1}, "expected": "billing", "metadata": {"by": "x"}}"#;
    let cases = Dataset::<Ticket, Route>::from_json_lines(line).unwrap();
    assert_eq!(cases.cases()[0].metadata(), &json!({"id": 7, "by": "x"}));
    assert_eq!(cases.notes()[1], "These name no field, and are left out: `input.age`");
}

#[test]
fn saving_keeps_names_metadata_and_evaluators() {
    let document = json!({
        "name": "desk",
        "cases": [
            {"inputs": {"text": "a"}, "expected_output": 0.9},
            {"name": "b", "inputs": {"text": "b"}, "expected_output": 1.5, "metadata": [1],
             "evaluators": [{"Contains": "x"}]},
        ],
        "evaluators": ["EqualsExpected", {"LLMJudge": {"rubric": "Kind"}}],
    });
    let cases = open::<Ticket, f32>("a.json", document.to_string()).unwrap();
    assert_eq!(
        cases.notes(),
        ["These evaluators of pydantic-evals are kept, and Flock does not run them: `Contains`, `LLMJudge`"]
    );

    let folder = tempfile::tempdir().unwrap();
    let [yaml, whole, lines] = ["b.yaml", "b.json", "b.jsonl"].map(|name| folder.path().join(name));
    cases.save(&yaml).unwrap();
    Dataset::<Ticket, f32>::open(&yaml).unwrap().save(&whole).unwrap();
    assert_eq!(std::fs::read_to_string(&whole).unwrap().parse::<serde_json::Value>().unwrap(), document);
    cases.save(&lines).unwrap();
    let again = Dataset::<Ticket, f32>::open(&lines).unwrap();
    assert_eq!((pairs(&again), names(&again), again.notes()), (pairs(&cases), names(&cases), cases.notes()));

    refuses(Dataset::from_iter([(ticket(""), 1.0)]).save(&lines), &["`Case 1`", "`text`"]);
    let with_report =
        open::<Ticket, f32>("a.yaml", "cases: []\nreport_evaluators: [ConfusionMatrixEvaluator]").unwrap();
    refuses(with_report.save(&lines), &["no place for its `report_evaluators`"]);
    refuses(cases.save(folder.path().join("b.csv")), &["saved as .jsonl"]);
    assert_eq!(Dataset::<Ticket, f32>::open(&lines).unwrap().len(), 2);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn yaml_may_use_aliases_but_not_grow_without_bound() {
    let read = |text: String| open::<Ticket, Route>("a.yaml", text);
    let shared = format!("- &first {{input: a, expected: billing}}\n{}", "- {<<: *first, input: b}\n".repeat(500));
    assert_eq!(pairs(&read(shared).unwrap())[500], (ticket("b"), Route::Billing));

    let case = "- input: a\n  expected: billing\n  metadata:\n";
    let level = |n: usize| format!("  - &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    refuses(
        read(format!("{case}  - &a0 x\n{}", String::from_iter((1..20).map(level)))),
        &["a.yaml", "aliases repeat too much"],
    );
    refuses(
        read(format!("{case}  - &a {}\n{}", "x".repeat(100_000), "  - *a\n".repeat(5000))),
        &["a.yaml", "aliases repeat too much"],
    );

    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    for name in ["a.yaml", "a.json", "a.jsonl"] {
        let text = format!(r#"[{{"input": "a", "expected": "billing", "metadata": {deep}}}]"#);
        refuses(open::<Ticket, Route>(name, text), &[name, "line 1"]);
    }
}

#[test]
fn a_case_with_two_expected_values_is_refused() {
    let line = r#"{"input": {"text": "Paid twice"}, "output": "tech", "label": "billing"}"#;
    refuses(Dataset::<Ticket, Route>::from_json_lines(line), &["line 1", "`output` and `label`"]);
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.jsonl");
    std::fs::File::create(&path).unwrap().set_len(300 << 20).unwrap();
    refuses(Dataset::<Ticket, Route>::open(path), &["may have 268435456 bytes"]);
}
