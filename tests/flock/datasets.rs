//! Datasets: their files, and cases from a store.

mod files;
mod pydantic;
mod runs;

use flock::eval::{CaseValue, Dataset};
use flock::prelude::*;

#[flock_type]
#[derive(PartialEq)]
struct Ticket {
    #[flock(length(min = 1))]
    text: String,
}

#[flock_type]
#[derive(PartialEq)]
struct Customer {
    name: String,
    orders: u32,
}

#[decision]
enum Route {
    Billing,
    NeedsReview,
}

#[flock_type]
#[derive(PartialEq)]
struct Triage {
    team: Route,
    #[flock(range(min = 1, max = 5))]
    urgency: u8,
    text: Option<String>,
}

fn ticket(text: &str) -> Ticket {
    Ticket { text: text.to_owned() }
}

fn open<In: CaseValue, Expected: CaseValue>(
    name: &str,
    content: impl AsRef<[u8]>,
) -> flock::Result<Dataset<In, Expected>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    Dataset::open(folder.path().join(name))
}

fn pairs<In: Clone, Expected: Clone>(cases: &Dataset<In, Expected>) -> Vec<(In, Expected)> {
    cases.iter().map(|case| (case.input().clone(), case.expected().clone())).collect()
}

fn names<In, Expected>(cases: &Dataset<In, Expected>) -> Vec<&str> {
    cases.iter().map(|case| case.name()).collect()
}

#[test]
fn a_split_is_seeded_and_has_each_case_once() {
    let cases = Dataset::from_iter((0..100).map(|number| (number, ())));
    let numbers = |cases: &Dataset<i32, ()>| Vec::from_iter(cases.iter().map(|case| *case.input()));
    let (train, validation) = cases.clone().split(0.8, 7).unwrap();
    assert_eq!((train.len(), validation.len()), (80, 20));
    assert!(numbers(&train).is_sorted() && numbers(&validation) != Vec::from_iter(80..100));
    assert!(validation.iter().all(|case| case.name() == format!("Case {}", case.input() + 1)));

    let mut all = [numbers(&train), numbers(&validation)].concat();
    all.sort();
    assert_eq!(all, Vec::from_iter(0..100));
    assert_eq!(numbers(&cases.clone().split(0.8, 7).unwrap().0), numbers(&train));
    assert_ne!(numbers(&cases.clone().split(0.8, 8).unwrap().0), numbers(&train));
    for share in [80.0, -0.1, f64::NAN] {
        assert!(cases.clone().split(share, 7).unwrap_err().to_string().contains("between 0 and 1"));
    }
}

#[tokio::test]
async fn a_report_names_the_evaluators_that_were_not_run() {
    #[agent(consumes(Ticket), publishes(Ticket))]
    async fn echo(ticket: &Ticket) -> Ticket {
        ticket.clone()
    }
    let cases =
        open::<Ticket, Ticket>("a.yaml", "cases: [{inputs: a, expected_output: a}]\nevaluators: [LLMJudge]").unwrap();
    let flock = Flock::builder().build().await.unwrap();
    let report = flock.evaluate(echo, &cases).await.unwrap();
    assert_eq!(report.mean("match"), Some(1.0));
    assert!(report.to_string().contains("Flock does not run them: `LLMJudge`"), "{report}");
}
