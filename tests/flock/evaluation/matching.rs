//! The score `match`, and confusion matrices.

use std::collections::HashSet;

use super::*;

#[tokio::test]
async fn a_whole_output_some_fields_or_a_label_may_be_expected() {
    let flock = empty_flock().await;
    let noted = Triage { team: Team::Tech, note: Some("a note".to_owned()) };
    let whole = cases([("bug", triage(Team::Tech)), ("bug", noted), ("bill", triage(Team::Tech))]);
    assert_eq!(scores(&flock.evaluate(sort, &whole).await.unwrap(), "match"), [1.0, 0.0, 0.0]);

    for (right, wrong) in [
        (json!({ "team": "Tech" }), json!({ "team": "Billing" })),
        (json!("Tech"), json!("Billing")),
        (json!({ "Triage": { "team": "Tech" } }), json!({ "Triage": { "team": "Billing" } })),
    ] {
        let report = flock.evaluate(sort, &cases([("bug", right), ("bug", wrong)])).await.unwrap();
        assert_eq!(scores(&report, "match"), [1.0, 0.0]);
        assert_eq!(report.confusion_matrix("Triage.team").unwrap().count("Billing", "Tech"), 1);
    }
}

#[tokio::test]
async fn cases_that_no_output_could_match_are_refused_unless_there_is_a_score() {
    let flock = empty_flock().await;
    for (first, second, why) in [
        (
            json!("Tech"),
            json!("tech"),
            r#""Case 2" expects "tech", which `Triage.team` cannot be: it is one of Billing, Tech"#,
        ),
        (
            json!({ "team": "Tech" }),
            json!({ "teem": 1 }),
            r#""Case 2" expects the field "teem", which `Triage` does not"#,
        ),
        (json!({ "note": "a" }), json!({ "note": 1 }), r#""Case 2" expects 1, which `Triage.note` cannot be"#),
        (json!(1), json!(2), r#""Case 1" expects 1, which `Triage` cannot be"#),
        (json!("Tech"), json!(null), r#""Case 2" expects nothing"#),
        (json!({}), json!({}), r#""Case 1" expects nothing"#),
    ] {
        let cases = cases([("bug", first), ("bug", second)]);
        let error = flock.evaluate(sort, &cases).await.unwrap_err().to_string();
        assert!(error.starts_with(&format!("the cases cannot be matched with what sort gives: {why}")), "{error}");
        assert_eq!(flock.evaluate(sort, &cases).score("s", |_, _| true).await.unwrap().mean("s"), Some(1.0));
    }
    assert!(flock.evaluate(sort, &cases([("bug", ())])).await.is_err());
}

#[tokio::test]
async fn sets_and_floats_match_by_value_and_are_the_same_case_each_time() {
    #[flock_type]
    struct Words {
        all: HashSet<String>,
        share: f32,
    }

    #[agent(consumes(Words), publishes(Words))]
    async fn copy(_words: &Words) -> Words {
        words()
    }

    fn words() -> Words {
        Words { all: ('a'..='z').map(String::from).collect(), share: 0.9 }
    }

    let flock = empty_flock().await;
    let evaluate = async || flock.evaluate(copy, &Dataset::from_iter([(words(), words())])).await.unwrap();
    assert_eq!(evaluate().await.mean("match"), Some(1.0));
    assert_eq!(evaluate().await.compare(&evaluate().await).unwrap().difference("match"), Some(0.0));
}

#[tokio::test]
async fn an_agent_that_may_decline_is_right_to_where_nothing_is_expected() {
    #[agent(consumes(Ticket), publishes(Team))]
    async fn maybe(ticket: &Ticket) -> Option<Team> {
        (ticket.text != "spam").then_some(Team::Tech)
    }

    let cases = cases([("spam", None), ("bug", None), ("spam", Some(Team::Tech)), ("bug", Some(Team::Tech))]);
    let flock = empty_flock().await;
    let report = flock.evaluate(maybe, &cases).await.unwrap();
    assert_eq!(scores(&report, "match"), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(failures(&report), [None, None, Some("it gave no Team"), None]);
    assert_eq!(report.confusion_matrix("Team").unwrap().count("(none)", "Tech"), 1);
    let report = flock.evaluate(maybe, &cases).score("s", |expected, got| expected == got).await.unwrap();
    assert_eq!(scores(&report, "s"), [1.0, 0.0, 0.0, 1.0]);
}

#[tokio::test]
async fn a_decision_has_columns_for_unsure_and_failed_and_keeps_its_probabilities() {
    let billing = |probability| Decision::new([(Route::Billing, probability)]);
    let script = [0.9, 0.6, 0.1, 0.0].into_iter().fold(Scripted::new(), |script, it| script.reply(Router, billing(it)));
    let flock = Flock::builder().decision_model(script.fail(Router, "down")).build().await.unwrap();
    let cases = cases([Route::Billing, Route::Billing, Route::Billing, Route::Tech, Route::Tech].map(|it| ("a", it)));
    let report = flock.evaluate(Router, &cases).concurrency(1).await.unwrap();
    assert_eq!(scores(&report, "match"), [1.0, 0.0, 0.0, 1.0, 0.0]);
    let table = "\
Route
expected \\ got  billing  tech  (unsure)  (failed)
billing               1     1         1         0
tech                  0     1         0         1";
    assert_eq!(report.confusion_matrices()[0].to_string(), table);
    let unsure = &report.cases()[1];
    assert_eq!(unsure.expected_label("Route"), Some("billing"));
    assert_eq!(unsure.trials()[0].output::<Decision<Route>>().unwrap().probability(Route::Billing), 0.6);
}

#[tokio::test]
async fn several_questions_take_a_tuple_or_the_label_of_one() {
    #[agent(consumes(Ticket), decides(Route, Urgent))]
    async fn both(_ticket: &Ticket) -> (Decision<Route>, Decision<Urgent>) {
        (Decision::new([(Route::Tech, 1.0)]), Decision::new([(Urgent::NO, 1.0)]))
    }

    let flock = empty_flock().await;
    let report = flock.evaluate(both, &cases([("a", (Route::Tech, false)), ("a", (Route::Tech, true))])).await.unwrap();
    assert_eq!(scores(&report, "match"), [1.0, 0.0]);
    assert_eq!(report.confusion_matrix("Route").unwrap().count("tech", "tech"), 2);
    assert_eq!(report.confusion_matrix("Urgent").unwrap().count("yes", "no"), 1);
    assert_eq!(flock.evaluate(both, &cases([("a", false)])).await.unwrap().mean("match"), Some(1.0));
    let stored = cases([("a", Decision::new([(Route::Tech, 0.7)]))]);
    assert_eq!(flock.evaluate(both, &stored).await.unwrap().mean("match"), Some(1.0));
}

#[tokio::test]
async fn variants_with_data_and_optional_enums_have_matrices() {
    #[flock_type]
    enum Action {
        /// Nothing to do.
        Close,
        Refund(u32),
    }

    #[flock_type]
    struct Plan {
        action: Action,
        team: Option<Team>,
    }

    #[agent(consumes(Ticket), publishes(Plan))]
    async fn plan(_ticket: &Ticket) -> Plan {
        Plan { action: Action::Refund(5), team: None }
    }

    let plans = [(Action::Refund(5), None), (Action::Refund(6), None), (Action::Close, Some(Team::Tech))];
    let cases = cases(plans.map(|(action, team)| ("a", Plan { action, team })));
    let report = empty_flock().await.evaluate(plan, &cases).await.unwrap();
    assert_eq!(scores(&report, "match"), [1.0, 0.0, 0.0]);
    assert_eq!(report.confusion_matrix("Plan.action").unwrap().count("Refund", "Refund"), 2);
    assert_eq!(report.confusion_matrix("Plan.team").unwrap().count("Tech", "(none)"), 1);
}

#[tokio::test]
async fn many_labels_print_as_the_commonest_mistakes() {
    #[rustfmt::skip]
    #[decision]
    enum Letter { A, B, C, D, E, F, G, H, I, J, K, L, M }

    #[agent(consumes(Ticket), decides(Letter))]
    async fn first(_ticket: &Ticket) -> Decision<Letter> {
        Decision::new([(Letter::A, 1.0)])
    }

    let cases = cases("abcdefghijklmm".chars().map(|letter| ("a", letter)));
    let matrix = empty_flock().await.evaluate(first, &cases).await.unwrap().confusion_matrices()[0].to_string();
    assert!(matrix.starts_with("Letter: the commonest mistakes\n  2 expected m and got a\n  1 expected b"), "{matrix}");
}

#[tokio::test]
async fn a_field_of_the_outputs_own_type_counts_even_if_no_case_writes_it() {
    #[flock_type]
    struct Terse {
        team: Team,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }

    #[agent(consumes(Ticket), publishes(Terse))]
    async fn remark(ticket: &Ticket) -> Option<Terse> {
        Some(Terse { team: Team::Tech, note: Some(ticket.text.clone()).filter(|text| !text.is_empty()) })
    }

    let (flock, terse) = (empty_flock().await, Terse { team: Team::Tech, note: None });
    let plain = flock.evaluate(remark, &cases(["", "a"].map(|text| (text, terse.clone())))).await.unwrap();
    let optional = flock.evaluate(remark, &cases(["", "a"].map(|text| (text, Some(terse.clone()))))).await.unwrap();
    for report in [plain, optional] {
        assert_eq!(scores(&report, "match"), [1.0, 0.0]);
        assert_eq!(report.confusion_matrix("Terse.team").unwrap().count("Tech", "Tech"), 2);
    }
}
