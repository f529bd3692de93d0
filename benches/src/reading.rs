//! How long a read of a large memory store holds up a small job beside it.

use std::time::{Duration, Instant, SystemTime};

use flock::prelude::*;
use flock::store::{Query, RunQuery};

use crate::sample::medians;
use crate::sections::ratio;
use crate::workload::Workload;
use crate::{Result, row};

#[flock_type]
struct Ping;

#[agent(consumes(Ping))]
async fn answer(_: &Ping) {}

pub(crate) fn reading() -> Result<()> {
    let [large, small] = medians([1_000_000, 100_000].map(Workload::Reading))?;
    let measured = format!("{:.1} ms against {:.1} ms", large.seconds * 1e3, small.seconds * 1e3);
    let work = "The slowest job beside reads of the memory store: 1000000 cascades against 100000";
    row(work, &measured, &ratio(large.seconds / small.seconds));
    Ok(())
}

/// The longest that a publish and its run take while each kind of read goes through the store, on the one worker
/// thread.
pub(crate) async fn slowest_job(stored: usize) -> Result<Duration> {
    let flock = Flock::builder().agent(answer).build().await?;
    let first = flock.publish(Ping).await?;
    for _ in 1..stored {
        flock.publish(Ping).await?;
    }
    flock.run_until_idle().await?;

    let reader = flock.clone();
    let reads = tokio::spawn(async move {
        reader.query(Query::new().tags(["rare"])).await?;
        reader.summary(Query::new()).await?;
        reader.runs(RunQuery::new().failed()).await?;
        reader.status(first.correlation_id()).await?;
        reader.lineage(first.id()).await?;
        reader.prune(SystemTime::now()).await
    });
    let mut slowest = Duration::ZERO;
    while !reads.is_finished() {
        let start = Instant::now();
        flock.publish(Ping).await?;
        flock.run_until_idle().await?;
        slowest = slowest.max(start.elapsed());
    }
    reads.await??;
    Ok(slowest)
}
