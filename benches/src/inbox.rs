//! What many questions cost while they wait for people.

use std::time::{Duration, Instant};

use flock::prelude::*;
use flock::stores::Sqlite;

use crate::growth::Store;
use crate::sample::medians;
use crate::sections::ratio;
use crate::workload::{Jobs, Workload};
use crate::{Result, row};

const MANY: u32 = 100_000;
const FEW: u32 = 100;
const PAGE: usize = 50;
/// A page is read this often, and the median counts.
const READS: usize = 101;

#[flock_type]
struct Claim(u32);

#[flock_type]
struct Verdict(bool);

#[agent(consumes(Claim), asks(Claim -> Verdict))]
async fn settle(claim: &Claim, ctx: Ctx) -> flock::Result<()> {
    ctx.ask(claim.clone()).within(Duration::from_secs(86_400)).await.map(drop)
}

pub(crate) fn inbox() -> Result<()> {
    for (store, name) in [(Store::Memory, "in memory"), (Store::Sqlite, "on SQLite after a restart")] {
        let [many, few] = medians([MANY, FEW].map(|waiting| Workload::Inbox(store, waiting)))?;
        let work = format!("The first {PAGE} of 100,000 waiting questions against those of {FEW}, {name}");
        let measured = format!("{:.0} µs against {:.0} µs", many.seconds * 1e6, few.seconds * 1e6);
        row(&work, &measured, &ratio(many.seconds / few.seconds));
        let memory = format!("{:.2} KB", (many.peak_kb - few.peak_kb) / f64::from(MANY - FEW));
        row(&format!("Peak memory a waiting question, {name}"), &memory, "");
    }
    Ok(())
}

/// How long it takes to read the first page. It fails if the waiting runs hold tasks.
pub(crate) async fn first_page(store: Store, waiting: u32) -> Result<Duration> {
    let folder = tempfile::tempdir()?;
    let open = async || -> Result<Flock> {
        let builder = Flock::builder().agent(settle);
        Ok(match store {
            Store::Memory => builder.build().await?,
            Store::Sqlite => builder.store(Sqlite::open(folder.path().join("inbox.db")).await?).build().await?,
        })
    };
    let mut flock = open().await?;
    flock.publish_many((0..waiting).map(Claim)).await?;
    if let Store::Sqlite = store {
        flock.shutdown().await?;
        drop(flock);
        flock = open().await?;
    }
    Jobs::instant(waiting.into()).expect_all(flock.run_until_idle().await?.waiting().len())?;

    let mut times = Vec::new();
    for _ in 0..READS {
        let start = Instant::now();
        let page = flock.inbox().limit(PAGE).await?;
        times.push(start.elapsed());
        Jobs::instant(PAGE as u64).expect_all(page.len())?;
    }
    // The workers end, and one task stays for all the deadlines.
    tokio::time::sleep(Duration::from_millis(100)).await;
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    if tasks > 1 {
        return Err(format!("{waiting} waiting questions hold {tasks} tasks").into());
    }
    times.sort_unstable();
    Ok(times[READS / 2])
}
