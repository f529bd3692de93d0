//! Flock on Temporal, with one worker against two, and beside a bare workflow. docs/performance.md has the method.
//!
//! `cargo run --release -p flock-benches --features temporal --bin temporal`, with `DATABASE_URL` and Temporal's own
//! variables set.

mod bare;

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use flock::prelude::*;
use flock::stores::Postgres;
use flock::temporal::Temporal;
use flock::{BoxError, FlockBuilder};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

type Result<T> = std::result::Result<T, BoxError>;

const SAMPLES: usize = 3;
const QUICK_DIAMONDS: u64 = 500;
const SLOW_DIAMONDS: u64 = 100;
const SLEEP: Duration = Duration::from_millis(500);
const SLOTS: usize = 8;

#[flock_type]
struct Job(u64);

#[flock_type]
struct Left(u64);

#[flock_type]
struct Right(u64);

#[flock_type]
struct Sum(u64);

async fn work(sleep: &Duration, result: u64) -> u64 {
    if !sleep.is_zero() {
        tokio::time::sleep(*sleep).await;
    }
    result
}

#[agent(consumes(Job), publishes(Left))]
async fn left(job: &Job, sleep: State<Duration>) -> Left {
    Left(work(&sleep, job.0).await)
}

#[agent(consumes(Job), publishes(Right))]
async fn right(job: &Job, sleep: State<Duration>) -> Right {
    Right(work(&sleep, 2 * job.0).await)
}

#[agent(consumes(Left, Right), publishes(Sum))]
async fn add(left: &Left, right: &Right, sleep: State<Duration>) -> Sum {
    Sum(work(&sleep, left.0 + right.0).await)
}

#[workflow(inputs(Job), agents(left, right, add), outputs(Sum))]
struct Diamond;

async fn builder(sleep: Duration, temporal: Temporal) -> Result<FlockBuilder<Diamond>> {
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to a postgres:// URL")?;
    Ok(Diamond::builder().state(sleep).store(Postgres::connect(&url).await?).temporal(temporal))
}

fn new_queue() -> String {
    format!("bench-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros())
}

fn check(count: u64, total: u64) -> Result<()> {
    if total == 3 * (0..count).sum::<u64>() { Ok(()) } else { Err("the results are wrong".into()) }
}

async fn seconds_for(flock: &Flock<Diamond>, count: u64) -> Result<f64> {
    let (started, since) = (Instant::now(), SystemTime::now());
    flock.publish_many((0..count).map(Job)).await?;
    flock.run_until_idle().await?;
    let sums = flock.query(flock::store::Query::new().of::<Sum>().since(since)).await?;
    check(count, sums.iter().filter_map(|sum| sum.downcast::<Sum>()).map(|sum| sum.0).sum())?;
    let seconds = started.elapsed().as_secs_f64();
    flock.shutdown().await?;
    Ok(seconds)
}

async fn with_workers(count: usize) -> Result<f64> {
    let (queue, mut workers) = (new_queue(), Vec::new());
    for _ in 0..count {
        let mut worker =
            Command::new(std::env::current_exe()?).arg(&queue).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        BufReader::new(worker.stdout.take().ok_or("no pipe")?)
            .lines()
            .next_line()
            .await?
            .ok_or("a worker has ended")?;
        workers.push(worker);
    }
    seconds_for(&builder(SLEEP, Temporal::new(queue).client_only()).await?.build().await?, SLOW_DIAMONDS).await
}

#[tokio::main]
async fn main() -> Result<()> {
    if let Some(queue) = std::env::args().nth(1) {
        let _worker = builder(SLEEP, Temporal::new(queue)).await?.max_concurrency(SLOTS).build().await?;
        println!("ready");
        return std::future::pending().await;
    }
    let mut samples = [const { Vec::new() }; 4];
    for _ in 0..SAMPLES {
        let flock = builder(Duration::ZERO, Temporal::new(new_queue())).await?.build().await?;
        samples[0].push(seconds_for(&flock, QUICK_DIAMONDS).await?);
        samples[1].push(bare::seconds_for(&new_queue(), QUICK_DIAMONDS).await?);
        samples[2].push(with_workers(1).await?);
        samples[3].push(with_workers(2).await?);
    }
    let [flock, bare, one, two] = samples.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[SAMPLES / 2]
    });
    let millis = |seconds: f64| 1000.0 * seconds / (3 * QUICK_DIAMONDS) as f64;
    let cost = format!("{:.1} ms against {:.1} ms | {:.2} ×", millis(flock), millis(bare), flock / bare);
    println!("| A run on Temporal, against an activity of a bare workflow | {cost} |");
    println!(
        "| Two workers against one, with sleeping agents | {two:.1} s against {one:.1} s | {:.2} × as fast |",
        one / two
    );
    Ok(())
}
