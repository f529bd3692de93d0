//! Fitting a decision's threshold to a precision.

use flock::eval::{AllAgents, Dataset, Report, ThresholdOutcome};
use flock::prelude::*;
use flock::{BoxError, Decision};

/// The model's probability of a yes. It fails at 2, and refuses at 3.
#[flock_type]
struct Odds(f64);

#[decision]
struct Urgent;

#[agent(consumes(Odds), decides(Urgent))]
struct Bold;

#[agent(consumes(Odds), decides(Urgent, threshold = 0.7))]
struct Careful;

async fn model(request: EngineRequest) -> Result<EngineReply, BoxError> {
    Ok(EngineReply::new().with(match request.input::<Odds>()?.0 {
        2.0 => return Err("down".into()),
        3.0 => Decision::refusal(),
        yes => Decision::<Urgent>::new([(Urgent::YES, yes)]),
    }))
}

fn cases(pairs: &[(f64, bool)]) -> Dataset<Odds, bool> {
    pairs.iter().map(|&(yes, is_urgent)| (Odds(yes), is_urgent)).collect()
}

async fn report(pairs: &[(f64, bool)]) -> Report {
    let flock = Flock::builder().decision_model(model).build().await.unwrap();
    flock.evaluate(Bold, &cases(pairs)).await.unwrap()
}

fn counts(outcome: ThresholdOutcome) -> [usize; 4] {
    [outcome.right, outcome.wrong, outcome.unsure, outcome.failed]
}

/// From the surest down, the answers are right, right, wrong, right, right, wrong and wrong.
const FITTING: [(f64, bool); 7] =
    [(0.99, true), (0.0625, false), (0.9, false), (0.8, true), (0.7004, true), (0.6, false), (0.45, true)];

#[tokio::test]
async fn the_lowest_threshold_that_reaches_the_precision_is_chosen() {
    let report = report(&FITTING).await;
    for (precision, threshold, expected) in
        [(1.0, 0.93, [2, 0, 5, 0]), (0.8, 0.7, [4, 1, 2, 0]), (0.6, 0.6, [4, 2, 1, 0]), (0.1, 0.55, [4, 3, 0, 0])]
    {
        let fitted = report.fit_threshold::<Urgent>(precision).unwrap();
        assert_eq!((fitted.value(), counts(fitted.on_fitted())), (threshold, expected));
    }
}

#[tokio::test]
async fn on_held_out_cases_it_counts_as_an_agent_with_that_threshold_answers() {
    let threshold = report(&FITTING).await.fit_threshold::<Urgent>(0.8).unwrap();
    let held_out = [(0.7, true), (0.69, true), (0.1, false), (0.2, true), (0.95, true), (2.0, true), (3.0, true)];
    let outcome = threshold.on_held_out(&report(&held_out).await).unwrap();
    // The interval is that of statsmodels' `proportion_confint(3, 4, method="wilson")`.
    let expected = "threshold 0.7 on 7 runs: 3 right, 1 wrong, 2 unsure, 1 failed; precision 0.750 (0.301 to 0.954)";
    assert_eq!((outcome.to_string().as_str(), outcome.coverage()), (expected, 4.0 / 7.0));

    let flock = Flock::builder().decision_model(model).build().await.unwrap();
    let real = flock.evaluate(Careful, &cases(&held_out)).await.unwrap();
    assert_eq!(real.mean("match"), Some(outcome.right as f64 / 7.0));
}

#[tokio::test]
async fn a_checklist_is_as_sure_as_its_least_likely_item_and_matches_item_by_item() {
    #[decision(checklist)]
    enum Fit {
        Polite,
        Short,
    }
    #[agent(consumes(Odds), decides(Fit))]
    async fn checker(odds: &Odds) -> Decision<Fit> {
        Decision::new([(Fit::Polite, 0.95), (Fit::Short, odds.0)])
    }
    let flock = Flock::builder().build().await.unwrap();
    let report = flock.evaluate(checker, &cases(&[(0.99, true), (0.25, false), (0.6, false)])).await.unwrap();
    let fitted = report.fit_threshold::<Fit>(1.0).unwrap();
    assert_eq!((fitted.value(), counts(fitted.on_fitted())), (0.75, [2, 0, 1, 0]));

    // The first two both fail the checklist, but for different items.
    let items = [(0.1, vec![Fit::Polite]), (0.2, vec![Fit::Short]), (0.9, vec![Fit::Short, Fit::Polite])];
    let report =
        flock.evaluate(checker, &Dataset::from_iter(items.map(|(odds, yes)| (Odds(odds), yes)))).await.unwrap();
    assert_eq!(Vec::from_iter(report.cases().iter().filter_map(|case| case.score("match"))), [1.0, 0.0, 1.0]);
}

#[tokio::test]
async fn answers_that_are_all_nearly_certain_are_told_apart() {
    let fitted = report(&[(0.9992, false), (0.99995, true)]).await.fit_threshold::<Urgent>(1.0).unwrap();
    assert_eq!((fitted.value(), counts(fitted.on_fitted())), (0.9999, [1, 0, 1, 0]));
}

#[tokio::test]
async fn a_wrong_answer_counts_also_where_it_makes_a_workflow_fail() {
    #[flock_type]
    struct Page;
    #[agent(consumes(Odds, when(Urgent::YES)), publishes(Page))]
    async fn page(odds: &Odds) -> Result<Page, &'static str> {
        if odds.0 == 0.8 { Err("nothing is wrong") } else { Ok(Page) }
    }
    let flock = Flock::builder().agent(Careful).agent(page).decision_model(model).build().await.unwrap();
    let cases = cases(&[(0.9, true), (0.8, false), (0.25, true), (0.6, true)]);
    let report = flock.evaluate(AllAgents, &cases).score("paged", |_, _: &Page| true).await.unwrap();
    assert_eq!(report.failures(), 3);
    assert_eq!(counts(report.fit_threshold::<Urgent>(0.1).unwrap().on_fitted()), [2, 2, 0, 0]);
}

#[tokio::test]
async fn an_agent_that_escalates_and_a_misspelt_label_are_named_as_the_cause() {
    #[agent(consumes(Odds), decides(Urgent, threshold = 0.7, escalate))]
    struct Asking;
    let flock = Flock::builder().decision_model(model).escalation_model(model).build().await.unwrap();
    let escalated = flock.evaluate(Asking, &cases(&FITTING)).await.unwrap();
    assert!(escalated.fit_threshold::<Urgent>(0.5).unwrap_err().to_string().contains("without `escalate`"));

    let cases = Dataset::from_iter([(Odds(0.9), "yes"), (Odds(0.1), "no"), (Odds(0.2), "nope")]);
    let misspelt = flock.evaluate(Bold, &cases).score("any", |_, _| true).await.unwrap();
    for text in [misspelt.to_string(), misspelt.fit_threshold::<Urgent>(0.5).unwrap_err().to_string()] {
        assert!(text.contains(r#""Case 3" expects "nope""#), "{text}");
    }
}

#[tokio::test]
async fn what_cannot_be_fitted_or_is_not_held_out_is_refused() {
    #[decision]
    struct Other;
    let fitting = report(&FITTING).await;
    let threshold = fitting.fit_threshold::<Urgent>(0.8).unwrap();
    let surest_is_wrong = report(&[(0.9, false), (0.8, true)]).await;
    for (error, cause) in [
        (fitting.fit_threshold::<Urgent>(95.0).unwrap_err(), "such as 0.95"),
        (fitting.fit_threshold::<Urgent>(f64::NAN).unwrap_err(), "such as 0.95"),
        (fitting.fit_threshold::<Other>(0.9).unwrap_err(), "expects no answer to Other"),
        (surest_is_wrong.fit_threshold::<Urgent>(0.9).unwrap_err(), "the best makes 0.500"),
        (threshold.on_held_out(&surest_is_wrong).unwrap_err(), "\"Case 1\" is not held out"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
