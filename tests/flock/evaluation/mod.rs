//! `flock.evaluate(..)`, its report, and comparisons.

mod comparing;
mod matching;
mod reports;
mod running;
mod workflows;

use std::time::Duration;

use flock::eval::{AllAgents, Dataset, Report};
use flock::prelude::*;
use flock::serde_json::json;
use flock::testing::Scripted;
use flock::{BoxError, Budget, Charge, Contract, Decision, Engine, Error};

#[flock_type]
struct Ticket {
    #[flock(length(max = 1000))]
    text: String,
}

#[flock_type]
#[derive(Copy, PartialEq)]
enum Team {
    Billing,
    Tech,
}

#[flock_type]
struct Triage {
    team: Team,
    note: Option<String>,
}

#[flock_type]
struct Reply(String);

#[decision]
enum Route {
    Billing,
    Tech,
}

#[decision]
struct Urgent;

fn ticket(text: &str) -> Ticket {
    Ticket { text: text.to_owned() }
}

fn triage(team: Team) -> Triage {
    Triage { team, note: None }
}

fn cases<Expected>(pairs: impl IntoIterator<Item = (&'static str, Expected)>) -> Dataset<Ticket, Expected> {
    pairs.into_iter().map(|(text, expected)| (ticket(text), expected)).collect()
}

async fn empty_flock() -> Flock {
    Flock::builder().build().await.unwrap()
}

/// Does what the ticket says.
#[agent(consumes(Ticket), publishes(Triage))]
async fn sort(ticket: &Ticket) -> Result<Triage, BoxError> {
    match &*ticket.text {
        "fail" => return Err("no luck".into()),
        "panic" => panic!("out of order"),
        "hang" => std::future::pending().await,
        _ => {}
    }
    Ok(triage(if ticket.text.starts_with("bill") { Team::Billing } else { Team::Tech }))
}

#[agent(consumes(Ticket), publishes(Triage))]
struct Sorter;

#[agent(consumes(Ticket), decides(Route, threshold = 0.8))]
struct Router;

/// Takes a second, reads 60 tokens, writes 40, and always says `Tech`.
struct Model;

impl Engine for Model {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let mut call = request.reserve_call("test/m", 60, 40).await?;
        call.charge(Charge::Unknown);
        request.emit_token("Tech");
        tokio::time::sleep(Duration::from_secs(1)).await;
        call.charge(Charge::Tokens { input: 60, output: 40 });
        Ok(EngineReply::new().with(triage(Team::Tech)))
    }

    fn models(&self, _: &Contract) -> Vec<String> {
        vec!["test/m".to_owned()]
    }
}

fn failures(report: &Report) -> Vec<Option<&str>> {
    report.cases().iter().map(|case| case.trials()[0].failure()).collect()
}

fn scores(report: &Report, name: &str) -> Vec<f64> {
    report.cases().iter().map(|case| case.score(name).unwrap()).collect()
}

/// A report whose score `s` has these values, on cases that are the same for lists of the same length.
async fn report_with(values: &[f64]) -> Report {
    let cases: Dataset<_, _> = (0..values.len()).map(|position| (ticket("bug"), position)).collect();
    empty_flock().await.evaluate(sort, &cases).score("s", |position, _| values[*position]).await.unwrap()
}

#[track_caller]
fn assert_interval(interval: Option<flock::eval::Interval>, (low, high): (f64, f64), precision: f64) {
    let interval = interval.unwrap();
    assert!((interval.low - low).abs() < precision && (interval.high - high).abs() < precision, "{interval:?}");
}
