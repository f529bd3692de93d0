//! Gates that may fire without an input, or with the first of several.

mod deadlines;
mod maybe;
mod races;
mod restarts;

use std::time::Duration;

use flock::Report;
use flock::prelude::*;
use flock::store::RunQuery;

const HOUR: Duration = Duration::from_secs(3600);

async fn state(flock: &Flock<impl Sized>, cascade: &str) -> CascadeState {
    flock.status(cascade).await.unwrap().state()
}

/// The agent of each run that has ended, in that order.
async fn ended(flock: &Flock<impl Sized>) -> Vec<String> {
    flock.runs(RunQuery::new()).await.unwrap().iter().map(|run| run.agent().to_owned()).collect()
}

/// Each expired input with its reason.
fn expired(report: &Report) -> Vec<String> {
    report.expired().iter().map(|it| format!("{} {:?}", it.artifact(), it.reason())).collect()
}
