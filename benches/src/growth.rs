//! Workloads whose every step could come to cost as much as all before it. Each is measured at N and at 10 N.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use flock::prelude::*;
use flock::stores::Sqlite;
use flock::{Budget, Charge, FlockBuilder, Retention};
use serde::{Deserialize, Serialize};

use crate::sample::medians;
use crate::sections::{ratio, times};
use crate::workload::{Jobs, Workload};
use crate::{Result, reading, row};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Case {
    ChatWithWait,
    ChatWithModel,
    ChatWithBudget,
    ChatWithState,
    ChatWithRetention,
    Retries,
    BatchFanOut,
    RunningTotal,
    BeamSearch,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Store {
    Memory,
    Sqlite,
}

const CASES: [(Case, &str); 9] = [
    (Case::ChatWithWait, "A chat with `wait`"),
    (Case::ChatWithModel, "A chat with `wait`, a model and its context"),
    (Case::ChatWithBudget, "A chat under a budget"),
    (Case::ChatWithState, "A chat with state"),
    (Case::ChatWithRetention, "A chat with a model and a budget, under retention"),
    (Case::Retries, "Retrying each item of a fan-out before an `all`"),
    (Case::BatchFanOut, "A batch and its fan-out"),
    (Case::RunningTotal, "A running total through a global gate"),
    (Case::BeamSearch, "A loop that fans out"),
];

pub(crate) fn growth() -> Result<()> {
    for (store, name, size) in [(Store::Memory, "in memory", 10_000), (Store::Sqlite, "on SQLite", 500)] {
        for (case, work) in CASES {
            let [large, small] = medians([10 * size, size].map(|size| Workload::Growth(case, store, size)))?;
            let work = format!("{work}, {name}: {} against {size}", 10 * size);
            row(&work, &times(large, small), &ratio(large.seconds / small.seconds));
        }
    }
    reading::reading()
}

pub(crate) async fn run(case: Case, store: Store, size: u32) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let builder = match store {
        Store::Memory => Flock::builder(),
        Store::Sqlite => Flock::builder().store(Sqlite::open(folder.path().join("growth.db")).await?),
    };
    let budget = Budget::new().runs(u64::MAX);
    let start = Instant::now();
    let done = match case {
        Case::ChatWithWait => chat(builder.agent(echo), size, Pause::Wait).await,
        Case::ChatWithModel => chat(builder.agent(Assistant).engine(model), size, Pause::Wait).await,
        Case::ChatWithBudget => chat(builder.agent(echo).cascade_budget(budget), size, Pause::Idle).await,
        Case::ChatWithState => chat(builder.agent(count_turns), size, Pause::Idle).await,
        Case::ChatWithRetention => {
            let builder = builder.retention(Retention::at_most(size as usize / 2)).cascade_budget(budget);
            chat(builder.agent(Assistant).engine(model), size, Pause::Wait).await
        }
        Case::Retries => retries(builder, size).await,
        Case::BatchFanOut => batch_fan_out(builder, size).await,
        Case::RunningTotal => running_total(builder, size).await,
        Case::BeamSearch => beam_search(builder, size).await,
    };
    Jobs::instant(size.into()).expect_all(done?)?;
    Ok(start.elapsed())
}

#[flock_type]
struct Message(usize);

#[flock_type]
struct Answer(usize);

#[agent(consumes(Message), publishes(Answer))]
async fn echo(message: &Message) -> Answer {
    Answer(message.0)
}

#[agent(consumes(Message), publishes(Answer))]
struct Assistant;

async fn model(request: EngineRequest) -> Result<EngineReply> {
    request.context().await?;
    request.reserve_call("bench/model", 1, 1).await?.charge(Charge::Tokens { input: 1, output: 1 });
    Ok(EngineReply::new().with(Answer(request.input::<Message>()?.0)))
}

/// It also reads a key that is never set, for which a store might search all of the state.
#[agent(consumes(Message), publishes(Answer))]
async fn count_turns(_: &Message, ctx: Ctx) -> flock::Result<Answer> {
    let turns = ctx.get("turns").await?.unwrap_or(0) + ctx.get("step").await?.unwrap_or(1);
    ctx.set("turns", &turns)?;
    Ok(Answer(turns))
}

/// What a chat does between turns.
#[derive(Clone, Copy)]
enum Pause {
    Wait,
    Idle,
}

async fn chat(builder: FlockBuilder, turns: u32, pause: Pause) -> Result<usize> {
    let flock = builder.build().await?;
    for turn in 1..=turns as usize {
        flock.publish(Message(turn)).correlation_id("chat").await?;
        match pause {
            Pause::Wait => flock.wait("chat").await?,
            Pause::Idle => flock.run_until_idle().await?,
        };
    }
    last_answer(&flock).await
}

async fn last_answer(flock: &Flock) -> Result<usize> {
    Ok(flock.get_by_type::<Answer>().await?.last().ok_or("there is no answer")?.0)
}

#[flock_type]
struct Item;

#[flock_type]
struct Part;

#[agent(consumes(Message), publishes(Item, fan_out = 0..))]
async fn split(message: &Message) -> Vec<Item> {
    vec![Item; message.0]
}

#[agent(consumes(Item), publishes(Part))]
async fn fetch(_: &Item, is_up: State<Arc<AtomicBool>>) -> Result<Part> {
    if is_up.load(Ordering::Relaxed) { Ok(Part) } else { Err("the service is down".into()) }
}

#[agent(consumes(Message, all(Part)), publishes(Answer))]
async fn gather(_: &Message, parts: Vec<Part>) -> Answer {
    Answer(parts.len())
}

async fn retries(builder: FlockBuilder, width: u32) -> Result<usize> {
    let is_up = Arc::new(AtomicBool::new(false));
    let flock = builder.agent(split).agent(fetch).agent(gather).state(is_up.clone()).build().await?;
    flock.publish(Message(width as usize)).await?;
    let failed = flock.run_until_idle().await.err().ok_or("nothing has failed")?;
    is_up.store(true, Ordering::Relaxed);
    for failure in failed.report().failures() {
        flock.retry(failure).await?;
    }
    flock.run_until_idle().await?;
    last_answer(&flock).await
}

#[agent(consumes(Item, batch(timeout = "1h")), publishes(Message, fan_out = 0..))]
async fn number(items: Vec<Item>) -> Vec<Message> {
    (0..items.len()).map(Message).collect()
}

async fn batch_fan_out(builder: FlockBuilder, size: u32) -> Result<usize> {
    let flock = builder.agent(number).agent(echo).build().await?;
    flock.publish_many(vec![Item; size as usize]).await?;
    flock.drain().await?;
    Ok(flock.get_by_type::<Answer>().await?.len())
}

#[agent(consumes(Answer, Item, scope = global), publishes(Answer), prevent_self_trigger = false)]
async fn add_one(total: &Answer, _: &Item) -> Answer {
    Answer(total.0 + 1)
}

async fn running_total(builder: FlockBuilder, items: u32) -> Result<usize> {
    let flock = builder.agent(add_one).build().await?;
    flock.publish(Answer(0)).await?;
    for _ in 0..items {
        flock.publish(Item).await?;
        flock.run_until_idle().await?;
    }
    last_answer(&flock).await
}

/// One of its two outputs goes on, and the other is a dead end.
#[agent(consumes(Message, where = |left| left.0 > 0), publishes(Message, fan_out = 2), prevent_self_trigger = false)]
async fn explore(left: &Message) -> Vec<Message> {
    vec![Message(0), Message(left.0 - 1)]
}

async fn beam_search(builder: FlockBuilder, depth: u32) -> Result<usize> {
    let flock = builder.agent(explore).max_agent_iterations(u32::MAX).build().await?;
    flock.publish(Message(depth as usize)).await?;
    flock.run_until_idle().await?;
    Ok(flock.get_by_type::<Message>().await?.len() / 2)
}
