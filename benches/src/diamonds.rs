//! The diamond on Flock: two agents take each job side by side, and a third joins their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use flock::prelude::*;
use flock::store::Query;
use flock::{Event, Events, FlockBuilder, Retention};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::workload::Jobs;

const PUBLISHERS: u64 = 100;
/// Four artifacts, the start and the end of three runs, and the cascade's settling.
const EVENTS_PER_DIAMOND: u64 = 11;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Variant {
    OneByOne,
    Many,
    /// [`PUBLISHERS`] tasks share the jobs, and each publishes its own one by one.
    FromTasks,
    /// One by one, while a task reads `events()`. It must miss none.
    WithEvents,
    UnrelatedAgents,
    WaitingKeys,
    Retention,
    /// A task for each job, which gets its answer from `call`.
    Call,
    /// The same, with a publish, a wait and a query.
    PublishAndWait,
}

#[flock_type]
struct Job {
    id: u64,
    #[flock(length(max = 1000))]
    text: String,
}

#[flock_type]
struct Left(u64);

#[flock_type]
struct Right(u64);

#[flock_type]
struct Done(u64, u64);

#[agent(consumes(Job), publishes(Left))]
async fn left(job: &Job, jobs: State<Jobs>) -> Left {
    jobs.work().await;
    Left(job.id)
}

#[agent(consumes(Job), publishes(Right))]
async fn right(job: &Job, jobs: State<Jobs>) -> Right {
    jobs.work().await;
    Right(job.id)
}

#[agent(consumes(Left, Right), publishes(Done))]
async fn merge(left: &Left, right: &Right) -> Done {
    Done(left.0, right.0)
}

/// Under retention the results cannot be read back at the end, so they are checked as they come.
#[agent(consumes(Done))]
async fn tally(done: &Done, correct: State<Arc<AtomicUsize>>) {
    correct.fetch_add((done.0 == done.1).into(), Ordering::Relaxed);
}

#[flock_type]
struct Order {
    key: u64,
}

#[flock_type]
struct Shipment {
    key: u64,
}

#[agent(consumes(Order, Shipment, join(by = key, within = "24h")))]
async fn unrelated(_order: &Order, _shipment: &Shipment) {}

pub(crate) fn builder(jobs: Jobs) -> FlockBuilder {
    Flock::builder().agent(left).agent(right).agent(merge).state(jobs)
}

pub(crate) async fn run(variant: Variant, jobs: Jobs) -> Result<Duration> {
    let tallied = Arc::new(AtomicUsize::new(0));
    let builder = builder(jobs);
    let builder = match variant {
        Variant::UnrelatedAgents => {
            (0..1000).fold(builder, |builder, n| builder.agent(unrelated.named(format!("unrelated_{n}"))))
        }
        Variant::WaitingKeys => builder.agent(unrelated),
        Variant::Retention => builder.agent(tally).state(tallied.clone()).retention(Retention::at_most(100_000)),
        _ => builder,
    };
    let flock = builder.build().await?;
    if variant == Variant::WaitingKeys {
        flock.publish_many((0..100_000).map(|key| Order { key })).await?;
    }
    if matches!(variant, Variant::Call | Variant::PublishAndWait) {
        return measure_answers(&flock, variant, jobs).await;
    }
    let elapsed = measure(&flock, variant, jobs).await?;
    if variant == Variant::Retention {
        jobs.expect_all(tallied.load(Ordering::Relaxed))?;
    }
    Ok(elapsed)
}

async fn measure_answers(flock: &Flock, variant: Variant, jobs: Jobs) -> Result<Duration> {
    let start = Instant::now();
    let tasks: Vec<_> = (0..jobs.count).map(|id| tokio::spawn(is_answered(flock.clone(), variant, id))).collect();
    let mut correct = 0;
    for task in tasks {
        correct += usize::from(task.await??);
    }
    jobs.expect_all(correct)?;
    Ok(start.elapsed())
}

async fn is_answered(flock: Flock, variant: Variant, id: u64) -> flock::Result<bool> {
    let job = job(id);
    let is_right = |done: &Done| done.0 == id && done.1 == id;
    if variant == Variant::Call {
        return Ok(is_right(&flock.call(job).await?));
    }
    let job = flock.publish(job).await?;
    flock.wait(job.correlation_id()).await?;
    Ok(matches!(&flock.get_in_cascade::<Done>(job.correlation_id()).await?[..], [done] if is_right(done)))
}

pub(crate) async fn measure(flock: &Flock, variant: Variant, jobs: Jobs) -> Result<Duration> {
    let earlier = flock.query(Query::new().of::<Done>().newest_first().limit(1)).await?;
    let results = earlier.iter().fold(Query::new().of::<Done>(), |query, last| query.after(last.id()));
    let start = Instant::now();
    let reader = (variant == Variant::WithEvents).then(|| tokio::spawn(read_all(flock.events(), jobs)));
    match variant {
        Variant::Many => _ = flock.publish_many((0..jobs.count).map(job)).await?,
        Variant::FromTasks => {
            let share = |first| (first..jobs.count).step_by(PUBLISHERS as usize);
            let tasks =
                Vec::from_iter((0..PUBLISHERS).map(|nth| tokio::spawn(publish_each(flock.clone(), share(nth)))));
            for task in tasks {
                task.await??;
            }
        }
        _ => publish_each(flock.clone(), 0..jobs.count).await?,
    }
    let _report = flock.run_until_idle().await?;
    if let Some(reader) = reader {
        reader.await??;
    }
    if variant != Variant::Retention {
        let results = flock.query(results).await?;
        jobs.expect_all(results.iter().filter_map(|it| it.downcast::<Done>()).filter(|done| done.0 == done.1).count())?;
    }
    Ok(start.elapsed())
}

fn job(id: u64) -> Job {
    Job { id, text: Jobs::text() }
}

async fn publish_each(flock: Flock, ids: impl Iterator<Item = u64>) -> flock::Result<()> {
    for id in ids {
        flock.publish(job(id)).await?;
    }
    Ok(())
}

async fn read_all(mut events: Events, jobs: Jobs) -> Result<()> {
    for _ in 0..jobs.count * EVENTS_PER_DIAMOND {
        if let Event::Lagged(missed) = events.next().await.ok_or("the events ended early")? {
            return Err(format!("the reader missed {missed} events").into());
        }
    }
    Ok(())
}
