//! Workloads other than the diamond.

use std::hint::black_box;
use std::time::{Duration, Instant};

use flock::prelude::*;
use tokio::sync::mpsc;

use crate::Result;
use crate::workload::Jobs;

#[flock_type]
struct Brief(u64);

#[flock_type]
struct Idea(u64);

#[flock_type]
struct Script(u64);

#[flock_type]
struct Poster(u64);

#[flock_type]
struct Pitch(u64, u64);

#[flock_type]
struct Slate(usize);

#[agent(consumes(Brief), publishes(Idea, fan_out = 0..))]
async fn ideate(brief: &Brief) -> Vec<Idea> {
    (0..brief.0).map(Idea).collect()
}

/// Its own limit makes it lag, so that the posters pile up at the next gate.
#[agent(consumes(Idea), publishes(Script), max_concurrency = 64)]
async fn write(idea: &Idea) -> Script {
    Script(idea.0)
}

#[agent(consumes(Idea), publishes(Poster))]
async fn draw(idea: &Idea) -> Poster {
    Poster(idea.0)
}

#[agent(consumes(Script, Poster), publishes(Pitch))]
async fn pitch(script: &Script, poster: &Poster) -> Pitch {
    Pitch(script.0, poster.0)
}

#[agent(consumes(Brief, all(Pitch)), publishes(Slate))]
async fn gather(_brief: &Brief, pitches: Vec<Pitch>) -> Slate {
    Slate(pitches.iter().filter(|pitch| pitch.0 == pitch.1).count())
}

#[workflow(inputs(Brief), agents(ideate, write, draw, pitch, gather), outputs(Slate))]
struct Studio;

/// One fan-out, paired by sibling and gathered.
pub(crate) async fn fan_out(width: u64) -> Result<Duration> {
    let (flock, start) = (Studio::builder().build().await?, Instant::now());
    flock.publish(Brief(width)).await?;
    flock.run_until_idle().await?;
    Jobs::instant(width).expect_all(flock.get_by_type::<Slate>().await?.iter().map(|slate| slate.0).sum())?;
    Ok(start.elapsed())
}

#[agent(consumes(Idea))]
async fn grind(idea: &Idea) {
    black_box((0..5_000_000).fold(idea.0, |sum, step| black_box(sum ^ step).rotate_left(1)));
}

/// Agents that compute and never yield, all started by one run.
pub(crate) async fn crunch() -> Result<Duration> {
    let (flock, start) = (Flock::builder().agent(ideate).agent(grind).build().await?, Instant::now());
    flock.publish(Brief(100)).await?;
    flock.run_until_idle().await?;
    Ok(start.elapsed())
}

#[agent(consumes(Brief))]
async fn stamp(_brief: &Brief, started: State<mpsc::UnboundedSender<Instant>>) -> Result<()> {
    Ok(started.send(Instant::now())?)
}

/// From just before a publish to the first line of its agent, with the workers asleep. Sorted.
pub(crate) async fn latencies() -> Result<Vec<Duration>> {
    let (sender, mut started) = mpsc::unbounded_channel::<Instant>();
    let flock = Flock::builder().agent(stamp).state(sender).build().await?;
    let mut latencies = Vec::new();
    for _ in 0..1000 {
        std::thread::sleep(Duration::from_micros(500));
        let start = Instant::now();
        flock.publish(Brief(0)).await?;
        latencies.push(started.recv().await.ok_or("the agent never ran")? - start);
    }
    latencies.sort_unstable();
    Ok(latencies)
}
