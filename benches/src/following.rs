//! What it costs to follow many publishes at once, and to ask each artifact of a cascade for its usage.

use std::time::{Duration, Instant};

use flock::prelude::*;
use flock::{BoxError, Charge};

use crate::sample::medians;
use crate::sections::{ratio, times};
use crate::workload::{Jobs, Workload};
use crate::{Result, row};

#[flock_type]
struct Contract(u32);

#[flock_type]
struct Review(u32);

#[agent(consumes(Contract), publishes(Review), engine = review)]
struct Reviewer;

async fn review(request: EngineRequest) -> std::result::Result<EngineReply, BoxError> {
    request.reserve_call("bench/m", 1, 1).await?.charge(Charge::Tokens { input: 1, output: 1 });
    Ok(EngineReply::new().with(Review(request.input::<Contract>()?.0)))
}

pub(crate) fn following() -> Result<()> {
    let [many, few] = medians([100_000, 10_000].map(Workload::Followers))?;
    row("100,000 followers at once, against 10,000", &times(many, few), &ratio(many.seconds / few.seconds));
    let [many, few] = medians([20_000, 2_000].map(Workload::UsageOfEach))?;
    let work = "The usage of each of 20,000 artifacts in one cascade, against 2,000";
    row(work, &times(many, few), &ratio(many.seconds / few.seconds));
    Ok(())
}

/// All are there before the first run starts, and each must get its own four events.
pub(crate) async fn followers(count: u32) -> Result<Duration> {
    let flock = Flock::builder().agent(Reviewer).max_pending(usize::MAX).build().await?;
    let start = Instant::now();
    flock.pause();
    let mut readers = Vec::new();
    for number in 0..count {
        let mut following = flock.publish(Contract(number)).follow().await?;
        readers.push(tokio::spawn(async move {
            let mut events = 0;
            while following.next().await.is_some() {
                events += 1;
            }
            events
        }));
    }
    flock.resume();
    let mut correct = 0;
    for reader in readers {
        correct += usize::from(reader.await? == 4);
    }
    Jobs::instant(count.into()).expect_all(correct).map(|()| start.elapsed())
}

pub(crate) async fn usage_of_each(count: u32) -> Result<Duration> {
    let flock = Flock::builder().agent(Reviewer).build().await?;
    let contracts = flock.publish_many((0..count).map(Contract)).correlation_id("batch").await?;
    flock.run_until_idle().await?;
    let (start, mut correct) = (Instant::now(), 0);
    for contract in contracts {
        correct += usize::from(flock.usage_of(contract.id()).await?.own().calls() == 1);
    }
    Jobs::instant(count.into()).expect_all(correct).map(|()| start.elapsed())
}
