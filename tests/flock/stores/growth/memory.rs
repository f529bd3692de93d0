//! The memory store reads in bounded steps. A read gives way after some thousand entries, so its polls count its work.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::store::{Query, RunQuery};
use flock::{Budget, Retention};

use crate::scene::*;

const LARGE: u32 = 13_000;

#[agent(consumes(A))]
async fn remember(input: &A, ctx: Ctx) -> flock::Result<()> {
    ctx.set("last", &input.v)
}

/// The result, and how often the read gave way. A publish goes through each time, so the read held no lock then.
async fn with_pauses<T>(flock: &Flock, read: impl Future<Output = T>) -> (T, usize) {
    let mut read = pin!(read);
    for pauses in 0.. {
        if let Poll::Ready(result) = poll_fn(|context| Poll::Ready(read.as_mut().poll(context))).await {
            return (result, pauses);
        }
        flock.publish(b(0)).await.unwrap();
    }
    unreachable!()
}

async fn assert_gives_way<T>(flock: &Flock, read: impl Future<Output = flock::Result<T>>) -> T {
    let (result, pauses) = with_pauses(flock, read).await;
    assert!(pauses >= 3, "{pauses} pauses");
    result.unwrap()
}

#[tokio::test(start_paused = true)]
async fn every_read_of_a_large_store_gives_way_to_commits() {
    let flock = &Flock::builder().agent(remember).build().await.unwrap();
    let published = flock.publish_many((0..LARGE).map(a)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let all = published.len();

    assert!(assert_gives_way(flock, flock.query(Query::new().tags(["rare"]))).await.is_empty());
    assert_eq!(assert_gives_way(flock, flock.summary(Query::new().of::<A>())).await.total, all);
    assert!(assert_gives_way(flock, flock.get_by_type::<A>()).await.iter().map(|it| it.v).eq(0..LARGE));
    assert_eq!(assert_gives_way(flock, flock.runs(RunQuery::new().skip(5))).await.len(), all - 5);
    assert!(assert_gives_way(flock, flock.runs(RunQuery::new().failed().newest_first())).await.is_empty());

    // These build an index on their first use, and are quick from then on.
    let cascade = published[7].correlation_id();
    assert_eq!(assert_gives_way(flock, flock.status(cascade)).await.runs().len(), 1);
    assert_eq!(assert_gives_way(flock, flock.get_in_cascade::<A>(cascade)).await[0].v, 7);
    assert_gives_way(flock, flock.publish(b(0)).id("chosen").into_future()).await;
    assert_eq!(with_pauses(flock, flock.status(cascade)).await.1, 0);
    assert_eq!(with_pauses(flock, flock.query(Query::new().after(published[7].id()).limit(9))).await.1, 0);

    let next_week = SystemTime::now() + Duration::from_secs(7 * 86_400);
    assert!(assert_gives_way(flock, flock.prune(next_week)).await > all);
    assert!(flock.get_by_type::<A>().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_a_long_cascade_does_not_read_its_history_again() {
    let builder = Flock::builder().agent(remember).cascade_budget(Budget::new().runs(u64::MAX));
    let flock = &builder.retention(Retention::at_most(usize::MAX)).build().await.unwrap();
    flock.publish_many((0..LARGE).map(a)).correlation_id("chat").await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_gives_way(flock, flock.status("chat")).await;
    flock.wait("chat").await.unwrap();

    flock.publish(a(0)).correlation_id("chat").await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(with_pauses(flock, flock.wait("chat")).await.1, 0);
}
