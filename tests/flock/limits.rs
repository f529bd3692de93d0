//! Bounds on concurrency, on the queue and on memory.

mod stored;
mod waiting;

use std::ops::Range;
use std::time::Duration;

use flock::prelude::*;
use flock::{ExpiryReason, Retention};
use tokio::time::Instant;

use crate::scene::*;

/// `FLOCK_SEEDS=1000..2000` searches further.
pub(crate) fn seeds(count: u64) -> Range<u64> {
    std::env::var("FLOCK_SEEDS").map_or(0..count, |range| {
        let (from, to) = range.split_once("..").expect("FLOCK_SEEDS is a range, such as 0..1000");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

#[agent(consumes(A), publishes(B))]
async fn second(input: &A) -> B {
    sleep_ms(1000).await;
    b(input.v)
}

#[tokio::test(start_paused = true)]
async fn an_agents_limit_holds_up_no_other_agent() {
    #[agent(consumes(A), max_concurrency = 2)]
    async fn narrow(_input: &A) {
        sleep_ms(1000).await;
    }
    let (flock, start) = (Flock::builder().agent(narrow).agent(second).build().await.unwrap(), Instant::now());
    flock.publish_many((0..6).map(a)).await.unwrap();
    sleep_ms(1100).await;
    assert_eq!(flock.get_by_type::<B>().await.unwrap().len(), 6);
    flock.run_until_idle().await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_makes_a_publish_wait_but_never_an_output() {
    #[agent(consumes(C), publishes(A, fan_out = 0..))]
    async fn flood(_input: &C) -> Vec<A> {
        (0..10).map(a).collect()
    }
    let flock = Flock::builder().agent(second).agent(flood).max_concurrency(1).max_pending(2).build().await.unwrap();
    let start = Instant::now();
    flock.publish_many((0..5).map(a)).await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 2, "one executes and two are queued");
    flock.publish(C { k: 0, v: 0 }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!((flock.get_by_type::<B>().await.unwrap().len(), start.elapsed().as_secs()), (15, 15));
}

#[tokio::test]
async fn half_filled_gates_take_no_room_in_the_queue() {
    let scene = Scene::new(agents!(G(consumes(A, B))).max_pending(1)).await;
    scene.publish("a1@w1 a2@w2 a3@w3").await;
    assert_eq!(scene.idle().await.waiting().len(), 3);
}

#[tokio::test]
async fn retention_bounds_the_store_but_spares_what_still_waits() {
    let scene =
        Scene::new(agents!(X(consumes(A), publishes(B)) G(consumes(C, D))).retention(Retention::at_most(64))).await;
    scene.publish("c1@waits").await;
    scene.flock.publish_many((0..500).map(a)).await.unwrap();
    let report = scene.idle().await;
    let kept = scene.flock.query(flock::store::Query::new()).await.unwrap();
    assert!((56..=64).contains(&kept.len()), "{}", kept.len());
    assert_eq!(report.forgotten() + kept.len(), 1001);
    assert_eq!(kept[0].id(), "c1");
    assert_eq!(scene.flock.get_by_type::<B>().await.unwrap().last().unwrap().v, 500);
}

#[tokio::test(start_paused = true)]
async fn retention_expires_the_oldest_waiting_inputs_and_says_so() {
    let retention = Retention::at_most(100).waiting(2).waiting_for(Duration::from_secs(60));
    let scene = Scene::new(agents!(G(consumes(A, B))).retention(retention)).await;
    scene.publish("a1@w1 a2@w2 a3@w3").await;
    let report = scene.idle().await;
    let [expired] = report.expired() else { panic!("{report}") };
    assert_eq!(
        (expired.artifact(), expired.reason(), report.waiting().len()),
        (&"a1".into(), ExpiryReason::Retention, 2)
    );
    sleep_ms(61_000).await;
    let report = scene.idle().await;
    assert_eq!((report.expired().len(), report.waiting().len()), (2, 0));
}

#[tokio::test]
async fn retention_counts_the_failures_that_it_drops_unread() {
    #[agent(consumes(A))]
    async fn refuse(input: &A) -> Result<(), String> {
        Err(input.v.to_string())
    }
    let flock = Flock::builder().agent(refuse).retention(Retention::at_most(100).reports(2)).build().await.unwrap();
    flock.publish_many((0..5).map(a)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(sentences(failed.report().failures()), ["refuse failed: 3", "refuse failed: 4"]);
    assert_eq!(failed.report().omitted(), 3);
}
