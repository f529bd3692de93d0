//! Running the cases of an agent: scores, failures, judges, repeats, concurrency and budgets.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use flock::Price;
use flock::stores::Sqlite;
use tokio::time::sleep;

use super::*;

#[tokio::test]
async fn scores_take_a_label_of_another_type_and_the_input() {
    let cases = cases([("bill", Team::Billing), ("bug", Team::Billing), ("crash", Team::Tech), ("billy", Team::Tech)]);
    let flock = empty_flock().await;
    let evaluation = flock.evaluate(sort, &cases).score("team", |expected, got| *expected == got.team);
    let report = evaluation.score_with_input("length", |ticket, _, _| ticket.text.len()).await.unwrap();
    assert_eq!(report.score_names(), ["team", "length"]);
    assert_eq!((report.mean("team"), report.mean("length"), report.mean("other")), (Some(0.5), Some(4.25), None));
    assert_eq!(scores(&report, "team"), [1.0, 0.0, 1.0, 0.0]);
}

#[tokio::test(start_paused = true)]
async fn a_case_that_fails_panics_or_hangs_is_wrong_in_every_score() {
    let cases = cases(["fail", "panic", "hang", "bug"].map(|text| (text, Team::Tech)));
    let flock = empty_flock().await;
    let report = flock.evaluate(sort, &cases).score("any", |_, _| true).score("five", |_, _| 5).await.unwrap();
    let causes = ["sort failed: no luck", "sort failed: it panicked: out of order", "it timed out after 600s"];
    assert_eq!(failures(&report), [Some(causes[0]), Some(causes[1]), Some(causes[2]), None]);
    assert_eq!((report.mean("any"), report.mean("five"), report.failures()), (Some(0.25), Some(1.25), 3));
    let matrix = report.confusion_matrix("Triage.team").unwrap();
    assert_eq!((matrix.failed("Tech"), matrix.count("Tech", "Tech")), (3, 1));
}

#[tokio::test]
async fn a_broken_score_is_an_error_that_names_it_and_the_case() {
    let (flock, cases) = (empty_flock().await, cases([("bug", 1.0)]));
    for value in [f64::NAN, f64::INFINITY, -1.0] {
        let error = flock.evaluate(sort, &cases).score("s", |_, _| value).await.unwrap_err();
        let message = format!(r#"on "Case 1", the score "s" gave {value:?}, and must give a number from 0 to 1e100"#);
        assert_eq!(error.to_string(), message);
    }
    let error = flock.evaluate(sort, &cases).score("s", |_, _| -> bool { panic!("oops") }).await.unwrap_err();
    assert_eq!(error.to_string(), r#"on "Case 1", the score "s" panicked: oops"#);
}

#[tokio::test]
async fn mistakes_are_refused_before_anything_runs() {
    let script = Scripted::new();
    let flock = Flock::builder().engine(script.clone()).build().await.unwrap();
    let (one, none) = (cases([("bug", Team::Tech)]), cases::<Team>([]));
    let invalid = Dataset::from_iter([(ticket("bug"), Team::Tech), (ticket(&"x".repeat(1001)), Team::Tech)]);
    let evaluate = || flock.evaluate(Sorter, &one);
    for (evaluation, message) in [
        (evaluate().repeats(0), "`repeats` is 0"),
        (evaluate().repeats(usize::MAX), "the cases times their repeats may be 10000000"),
        (evaluate().concurrency(0), "`concurrency` is 0"),
        (evaluate().timeout(Duration::ZERO), "`timeout` is 0"),
        (evaluate().score("s", |_, _| true).score("s", |_, _| false), r#"two scores are named "s""#),
        (flock.evaluate(Sorter, &none), "there are no cases"),
        (flock.evaluate(Sorter, &invalid), r#"the input of "Case 2" is invalid"#),
    ] {
        let error = evaluation.await.unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    assert!(script.requests(Sorter).is_empty());
    assert!(matches!(empty_flock().await.evaluate(Sorter, &one).await, Err(Error::Misconfigured(_))));
}

#[tokio::test(start_paused = true)]
async fn cases_keep_their_order_however_they_end_and_report_progress() {
    #[agent(consumes(Ticket), publishes(Reply))]
    async fn slow(ticket: &Ticket) -> Result<Reply, BoxError> {
        sleep(Duration::from_secs(ticket.text.parse()?)).await;
        Ok(Reply(ticket.text.clone()))
    }

    let (flock, cases) = (empty_flock().await, cases([("3", ()), ("x", ()), ("1", ())]));
    let mut lines = Vec::new();
    let evaluation = flock.evaluate(slow, &cases).score("s", |_, got| got.0.parse::<u8>().unwrap());
    let report = evaluation.on_progress(|progress| lines.push(progress.to_string())).await.unwrap();
    assert_eq!(scores(&report, "s"), [3.0, 0.0, 1.0]);
    assert_eq!(lines, ["1 of 3, 1 failed, 0.0ns", "2 of 3, 1 failed, 1.0s", "3 of 3, 1 failed, 3.0s"]);
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_the_lowest_of_all_limits() {
    #[agent(consumes(Ticket), publishes(Triage), max_concurrency = 2)]
    struct Limited;

    let cases = cases([("bug", Team::Tech); 24]);
    let flock = Flock::builder().engine(Model).build().await.unwrap();
    let narrow = Flock::builder().engine(Model).max_concurrency(6).build().await.unwrap();
    for (evaluation, seconds) in [
        (flock.evaluate(Sorter, &cases), 3),
        (flock.evaluate(Sorter, &cases).concurrency(usize::MAX), 1),
        (flock.evaluate(Limited, &cases), 12),
        (narrow.evaluate(Sorter, &cases), 4),
    ] {
        assert_eq!(evaluation.await.unwrap().duration().as_secs(), seconds);
    }
}

#[tokio::test]
async fn repeats_are_averaged_and_do_not_count_as_more_cases() {
    #[agent(consumes(Ticket), publishes(Triage))]
    async fn waver(_ticket: &Ticket, calls: State<AtomicUsize>) -> Triage {
        triage(if calls.fetch_add(1, SeqCst).is_multiple_of(4) { Team::Billing } else { Team::Tech })
    }

    let flock = Flock::builder().state(AtomicUsize::new(0)).build().await.unwrap();
    let report = flock.evaluate(waver, &cases([("a", Team::Tech)])).repeats(8).await.unwrap();
    assert_eq!((report.mean("match"), report.cases()[0].trials().len()), (Some(0.75), 8));

    let cases = cases([("bug", Team::Tech), ("bill", Team::Tech)]);
    let once = flock.evaluate(sort, &cases).await.unwrap();
    let often = flock.evaluate(sort, &cases).repeats(50).await.unwrap();
    assert_eq!(often.interval("match"), once.interval("match"));
}

#[tokio::test(start_paused = true)]
async fn a_judge_is_an_agent_whose_usage_and_failures_are_apart() {
    #[agent(consumes(Reply), publishes(Triage))]
    struct Judge;

    let cases = cases([("bug", Team::Tech), ("bill", Team::Billing), ("fail", Team::Tech)]);
    let price = Price::per_million_tokens(1000.0, 2000.0);
    let flock = Flock::builder().engine(Model).price("test/m", price).build().await.unwrap();
    let evaluate = |text: &'static str| {
        let evaluation = flock.evaluate(sort, &cases).score("any", |_, _| true);
        evaluation.judge("judged", Judge, |_, _, _| Reply(text.to_owned()), |verdict| verdict.team == Team::Tech)
    };
    let report = evaluate("fine?").await.unwrap();
    assert_eq!(scores(&report, "judged"), [1.0, 1.0, 0.0]);
    assert!(
        report.to_string().contains("no model calls\njudges: 2 model calls, 120 tokens in and 80 out, cost 0.2800")
    );

    let report = evaluate("fine?").timeout(Duration::from_millis(500)).await.unwrap();
    assert_eq!((scores(&report, "any"), report.mean("judged")), (vec![1.0, 1.0, 0.0], Some(0.0)));
    let lines = "2 of 3 got no verdict, which counts as wrong\n  2: the judge of \"judged\": it timed out after 500ms";
    assert!(report.to_string().contains(lines), "{report}");
    assert_eq!(report.judge_usage().uncounted_calls(), 2);
}

/// Carries on as if the model had answered.
#[agent(consumes(Ticket), publishes(Triage))]
async fn ask_twice(ticket: &Ticket, ctx: &Ctx) -> Triage {
    _ = ctx.generate::<Triage>(ticket).await;
    ctx.generate(ticket).await.unwrap_or(triage(Team::Tech))
}

#[tokio::test(start_paused = true)]
async fn the_flocks_spent_budget_ends_the_evaluation() {
    let cases = cases([("bug", Team::Tech); 5]);
    let budgets = [Budget::new().tokens(250), Budget::new().runs(3), Budget::new().time(Duration::from_millis(2500))];
    for budget in budgets {
        let build = || Flock::builder().agent(Sorter).engine(Model).budget(budget).build();
        let errors = [
            build().await.unwrap().evaluate(Sorter, &cases).concurrency(1).await,
            build().await.unwrap().evaluate(ask_twice, &cases).concurrency(1).await,
            build().await.unwrap().evaluate(AllAgents, &cases).concurrency(1).await,
        ];
        assert!(errors.iter().all(|error| matches!(error, Err(Error::Budget(_)))), "{budget:?}: {errors:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_case_has_a_cascades_budget_and_fails_if_it_needs_more() {
    let cases = cases([("bug", Team::Tech); 3]);
    let flock = Flock::builder().engine(Model).cascade_budget(Budget::new().tokens(100)).build().await.unwrap();
    assert_eq!(flock.evaluate(Sorter, &cases).await.unwrap().mean("match"), Some(1.0));
    let report = flock.evaluate(ask_twice, &cases).await.unwrap();
    assert!(
        report.to_string().contains("3: ask_twice failed: the cascade's budget of 100 tokens is used up"),
        "{report}"
    );
    assert_eq!((report.mean("match"), report.usage().calls(), flock.usage().calls()), (Some(0.0), 3, 6));
}

#[tokio::test]
async fn a_durable_store_keeps_what_an_evaluation_has_spent() {
    let folder = tempfile::tempdir().unwrap();
    let build = async || {
        let store = Sqlite::open(folder.path().join("flock.db")).await.unwrap();
        Flock::builder().agent(sort).store(store).budget(Budget::new().runs(3)).build().await.unwrap()
    };
    let cases = cases([("bug", Team::Tech); 2]);
    let flock = build().await;
    flock.evaluate(AllAgents, &cases).await.unwrap();
    assert!(flock.query(flock::store::Query::new()).await.unwrap().is_empty());
    flock.shutdown().await.unwrap();
    drop(flock);
    assert!(matches!(build().await.evaluate(AllAgents, &cases).await, Err(Error::Budget(_))));
}
