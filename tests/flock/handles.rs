//! Agents that publish through a `Flock` handle.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{FailureKind, FlockBuilder};

use crate::scene::*;

type Handle = Arc<OnceLock<Flock>>;

async fn build(builder: FlockBuilder) -> Flock {
    let handle = Handle::default();
    let flock = builder.state(handle.clone()).build().await.unwrap();
    handle.get_or_init(|| flock).clone()
}

async fn count<T: FlockType>(flock: &Flock) -> usize {
    flock.get_by_type::<T>().await.unwrap().len()
}

#[agent(consumes(A))]
async fn audited(input: &A, handle: State<Handle>) -> flock::Result<()> {
    sleep_ms(100).await;
    handle.get().unwrap().publish(b(input.v)).await?;
    handle.get().unwrap().publish_many([b(input.v)]).await?;
    Ok(())
}

#[agent(consumes(B), publishes(C))]
async fn audit(input: &B) -> C {
    C { k: 0, v: input.v }
}

/// Each page links to `k` others, until `v` is 0. It ignores errors.
#[agent(consumes(A))]
async fn crawl(page: &A, handle: State<Handle>) {
    sleep_ms(1).await;
    if let Some(v) = page.v.checked_sub(1) {
        _ = handle.get().unwrap().publish_many((0..page.k).map(|_| A { k: page.k, v })).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_does_not_wait_for_room_that_only_its_own_end_could_make() {
    let flock = build(Flock::builder().agent(audited).agent(audit).max_concurrency(2).max_pending(3)).await;
    let work = async {
        flock.publish_many((0..20).map(a)).await.unwrap();
        flock.run_until_idle().await.unwrap();
    };
    tokio::time::timeout(Duration::from_secs(3600), work).await.unwrap();
    assert_eq!(count::<C>(&flock).await, 40);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_takes_the_publishes_of_its_runs_and_works_them_off() {
    let flock = build(Flock::builder().agent(audited).agent(audit)).await;
    flock.publish(a(1)).await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(count::<C>(&flock).await, 2);
}

#[tokio::test(start_paused = true)]
async fn to_another_flock_a_run_is_an_outsider() {
    let other = Flock::builder().agent(audit).max_pending(1).paused().build().await.unwrap();
    let flock = Flock::builder().agent(audited).state(Arc::new(OnceLock::from(other.clone()))).build().await.unwrap();
    flock.publish(a(1)).await.unwrap();
    sleep_ms(1000).await;
    assert_eq!(count::<B>(&other).await, 1);
    other.resume();
    flock.run_until_idle().await.unwrap();
    assert_eq!(count::<B>(&other).await, 2);
}

#[tokio::test(start_paused = true)]
async fn the_breaker_ends_an_endless_chain_or_tree_and_lets_a_wide_crawl_pass() {
    let pages_and_failure = async |links: u32, depth: u32| {
        let flock = build(Flock::builder().agent(crawl).max_agent_iterations(10)).await;
        flock.publish(A { k: links, v: depth }).await.unwrap();
        let kind = flock.run_until_idle().await.err().map(|failed| failed.report().failures()[0].kind());
        (count::<A>(&flock).await, kind)
    };
    assert_eq!(pages_and_failure(1, 10).await, (11, None));
    assert_eq!(pages_and_failure(1, u32::MAX).await, (11, Some(FailureKind::Breaker)));
    assert_eq!(pages_and_failure(30, 2).await, (1 + 30 + 900, None));
    let (pages, kind) = pages_and_failure(2, u32::MAX).await;
    assert!(pages < 100 && kind == Some(FailureKind::Breaker), "{pages} {kind:?}");
}

#[tokio::test(start_paused = true)]
async fn the_breaker_follows_a_loop_through_outputs_and_a_restart() {
    #[agent(consumes(C, all(D)))]
    async fn again(_input: &C, _all: Vec<D>, handle: State<Handle>) -> flock::Result<()> {
        sleep_ms(100).await;
        handle.get().unwrap().publish(b(0)).await.map(drop)
    }
    #[agent(consumes(B), publishes(D))]
    async fn other(_input: &B) -> D {
        D { k: 0, v: 0 }
    }
    let rows = MemoryBackend::new();
    let builder =
        || Flock::builder().agent(audit).agent(other).agent(again).max_agent_iterations(10).store(rows.clone());
    let first = build(builder()).await;
    first.publish(b(0)).await.unwrap();
    sleep_ms(550).await;
    first.shutdown_within(Duration::ZERO).await.unwrap();

    let second = build(builder()).await;
    let failed = second.run_until_idle().await.unwrap_err();
    assert_eq!(failed.report().failures()[0].kind(), FailureKind::Breaker);
    assert_eq!(count::<B>(&second).await, 11);
}
