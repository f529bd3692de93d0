//! What it costs to run a diamond as an inner workflow, and how that grows with the number of calls.

use std::time::{Duration, Instant};

use flock::prelude::*;
use flock::stores::Sqlite;
use serde::{Deserialize, Serialize};

use crate::growth::Store;
use crate::sample::medians;
use crate::sections::{ratio, times};
use crate::workload::{Jobs, Workload};
use crate::{Result, row};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Case {
    /// A cascade for each diamond, without any call.
    Flat,
    /// A cascade for each call.
    Cascades,
    /// One cascade, with a run for each call.
    FanOut,
    /// One run, which makes the calls one after the other.
    OneRun,
}

pub(crate) fn nesting() -> Result<()> {
    for (store, name, size) in [(Store::Memory, "in memory", 10_000), (Store::Sqlite, "on SQLite", 1000)] {
        let compare = |work: &str, cases: [(Case, u32); 2]| -> Result<()> {
            let [measured, base] = medians(cases.map(|(case, size)| Workload::Nesting(case, store, size)))?;
            row(&format!("{work}, {name}"), &times(measured, base), &ratio(measured.seconds / base.seconds));
            Ok(())
        };
        let large = 10 * size;
        compare(&format!("{large} nested diamonds against flat ones"), [(Case::Cascades, large), (Case::Flat, large)])?;
        for (case, work) in [(Case::Cascades, "cascades with a call each"), (Case::FanOut, "callers in one cascade")] {
            compare(&format!("{large} {work} against {size}"), [(case, large), (case, size)])?;
        }
        compare("1000 calls in a row from one fn against 100", [(Case::OneRun, 1000), (Case::OneRun, 100)])?;
    }
    Ok(())
}

#[flock_type]
struct Count(u32);

#[flock_type]
struct Job(u32);

#[flock_type]
struct Left(u32);

#[flock_type]
struct Right(u32);

#[flock_type]
struct Done(u32, u32);

#[flock_type]
struct Correct(usize);

#[agent(consumes(Job), publishes(Left))]
async fn left(job: &Job) -> Left {
    Left(job.0)
}

#[agent(consumes(Job), publishes(Right))]
async fn right(job: &Job) -> Right {
    Right(job.0)
}

#[agent(consumes(Left, Right), publishes(Done))]
async fn merge(one: &Left, other: &Right) -> Done {
    Done(one.0, other.0)
}

#[workflow(inputs(Job), agents(left, right, merge), outputs(Done))]
struct Diamond;

#[agent(consumes(Job), publishes(Done), workflow = Diamond)]
struct Nested;

#[agent(consumes(Count), publishes(Job, fan_out = 0..))]
async fn split(count: &Count) -> Vec<Job> {
    (0..count.0).map(Job).collect()
}

#[agent(consumes(Count, all(Done)), publishes(Correct))]
async fn gather(_: &Count, results: Vec<Done>) -> Correct {
    Correct((0..).zip(results).filter(|(id, done)| (done.0, done.1) == (*id, *id)).count())
}

#[agent(consumes(Count), publishes(Correct), calls(Diamond))]
async fn in_a_row(count: &Count, ctx: Ctx) -> flock::Result<Correct> {
    let mut correct = 0;
    for id in 0..count.0 {
        let done: Done = ctx.call(Diamond, Job(id)).await?;
        correct += usize::from((done.0, done.1) == (id, id));
    }
    Ok(Correct(correct))
}

pub(crate) async fn run(case: Case, store: Store, size: u32) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let builder = match case {
        Case::Flat => Flock::builder().agent(left).agent(right).agent(merge),
        Case::Cascades => Flock::builder().agent(Nested),
        Case::FanOut => Flock::builder().agent(split).agent(Nested).agent(gather),
        Case::OneRun => Flock::builder().agent(in_a_row),
    };
    let flock = match store {
        Store::Memory => builder.build().await?,
        Store::Sqlite => builder.store(Sqlite::open(folder.path().join("nesting.db")).await?).build().await?,
    };
    let start = Instant::now();
    let correct = match case {
        Case::Flat | Case::Cascades => {
            flock.publish_many((0..size).map(Job)).await?;
            flock.run_until_idle().await?;
            flock.get_by_type::<Done>().await?.iter().filter(|done| done.0 == done.1).count()
        }
        Case::FanOut | Case::OneRun => {
            flock.publish(Count(size)).correlation_id("all").await?;
            flock.wait("all").await?;
            flock.status("all").await?;
            flock.get_by_type::<Correct>().await?.iter().map(|correct| correct.0).sum()
        }
    };
    Jobs::instant(size.into()).expect_all(correct)?;
    Ok(start.elapsed())
}
