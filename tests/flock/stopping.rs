//! Pausing, shutting down within a limit, and dropping a flock that has work.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{FlockBuilder, FlockComponent};
use tokio::time::Instant;

use crate::log::Log;
use crate::scene::*;

type Started = Arc<Mutex<Vec<u32>>>;

/// Takes `v` milliseconds.
#[agent(consumes(A), publishes(B))]
async fn slow(input: &A, started: State<Started>) -> B {
    started.lock().unwrap().push(input.v);
    sleep_ms(input.v.into()).await;
    b(input.v)
}

fn one_at_a_time(started: &Started) -> FlockBuilder {
    Flock::builder().agent(slow).state(started.clone()).max_concurrency(1)
}

async fn done(flock: &Flock) -> Vec<u32> {
    flock.get_by_type::<B>().await.unwrap().iter().map(|b| b.v).collect()
}

#[tokio::test(start_paused = true)]
async fn a_pause_lets_started_runs_end_and_holds_the_rest() {
    let started = Started::default();
    let flock = one_at_a_time(&started).build().await.unwrap();
    flock.publish_many([a(100), a(200)]).await.unwrap();
    sleep_ms(50).await;
    flock.pause();
    let late = flock.publish(a(300)).await.unwrap();

    assert_eq!(flock.drain().await.unwrap().to_string(), "2 runs are unfinished");
    assert!(tokio::time::timeout(Duration::from_secs(3600), flock.wait(late.correlation_id())).await.is_err());
    assert_eq!((done(&flock).await, started.lock().unwrap().len()), (vec![100], 1));

    flock.resume();
    assert_eq!(flock.run_until_idle().await.unwrap().unfinished_runs(), 0);
    assert_eq!(done(&flock).await, [100, 200, 300]);
}

#[tokio::test(start_paused = true)]
async fn a_flock_that_is_built_paused_can_cancel_stored_work_without_starting_any() {
    let (rows, started) = (MemoryBackend::new(), Started::default());
    let first = one_at_a_time(&started).store(rows.clone()).paused().build().await.unwrap();
    first.publish(a(1)).correlation_id("unwanted").await.unwrap();
    first.publish(a(2)).await.unwrap();
    assert_eq!(first.shutdown().await.unwrap().unfinished_runs(), 2);

    let second = one_at_a_time(&started).store(rows).paused().build().await.unwrap();
    second.cancel("unwanted").await.unwrap();
    assert!(started.lock().unwrap().is_empty());
    second.resume();
    second.shutdown().await.unwrap();
    assert_eq!(*started.lock().unwrap(), [2]);
}

#[tokio::test(start_paused = true)]
async fn the_shutdown_of_a_paused_flock_in_memory_loses_nothing() {
    let flock = one_at_a_time(&Started::default()).paused().build().await.unwrap();
    flock.publish_many([a(1), a(2)]).await.unwrap();
    tokio::join!(flock.shutdown(), async { flock.pause() }).0.unwrap();
    assert_eq!(done(&flock).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_with_a_limit_starts_nothing_new_and_leaves_the_rest_in_the_store() {
    for (limit, expected_time, expected_done) in [(5000, 900, &[1000][..]), (200, 200, &[])] {
        let (rows, started) = (MemoryBackend::new(), Started::default());
        let flock = one_at_a_time(&started).store(rows.clone()).build().await.unwrap();
        flock.publish_many([a(1000), a(1)]).await.unwrap();
        sleep_ms(100).await;
        let start = Instant::now();
        let report = flock.shutdown_within(Duration::from_millis(limit)).await.unwrap();
        assert_eq!(start.elapsed().as_millis(), expected_time);
        assert_eq!(report.unfinished_runs(), 2 - expected_done.len());
        assert_eq!(done(&flock).await, expected_done);
        assert_eq!(*started.lock().unwrap(), [1000]);

        let next = one_at_a_time(&started).store(rows).build().await.unwrap();
        next.run_until_idle().await.unwrap();
        assert_eq!(done(&next).await, [1000, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn in_memory_a_shutdown_with_a_limit_drains_and_fails_if_runs_are_lost() {
    let flock = one_at_a_time(&Started::default()).build().await.unwrap();
    flock.publish_many([a(100), a(200), a(5000), a(1)]).await.unwrap();
    let error = flock.shutdown_within(Duration::from_secs(1)).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the flock has halted, because its 1s to shut down were up, and it has no store\n2 runs are unfinished"
    );
    assert_eq!(done(&flock).await, [100, 200]);

    let flock = one_at_a_time(&Started::default()).build().await.unwrap();
    flock.publish(a(100)).await.unwrap();
    flock.shutdown_within(Duration::MAX).await.unwrap();
    assert_eq!(done(&flock).await, [100]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_a_shutdown_cuts_short_does_not_pass_for_a_success() {
    let flock = one_at_a_time(&Started::default()).store(MemoryBackend::new()).build().await.unwrap();
    flock.publish(a(1)).correlation_id("quick").await.unwrap();
    flock.publish(a(5000)).correlation_id("slow").await.unwrap();
    sleep_ms(100).await;
    let (waited, _) = tokio::join!(flock.wait("slow"), flock.shutdown_within(Duration::from_secs(1)));
    assert!(waited.unwrap_err().to_string().contains("shut down before the cascade had settled"));
    flock.wait("quick").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn hooks_that_hang_do_not_outlast_the_limit() {
    struct Stuck;
    impl FlockComponent for Stuck {
        async fn idle(&self, _: &Flock) {
            std::future::pending().await
        }

        async fn shutdown(&self, _: &Flock) {
            std::future::pending().await
        }
    }
    let flock = Flock::builder().component(Stuck).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    let start = Instant::now();
    flock.shutdown_within(Duration::from_secs(3)).await.unwrap();
    assert_eq!(start.elapsed().as_millis(), 3500);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_flock_warns_only_if_work_is_lost() {
    async fn warnings(builder: FlockBuilder, before_drop: impl AsyncFnOnce(&Flock)) -> String {
        let log = Log::at(tracing::Level::WARN);
        let flock = builder.build().await.unwrap();
        flock.publish_many([a(100), a(100)]).await.unwrap();
        before_drop(&flock).await;
        drop(flock);
        log.text()
    }
    #[agent(consumes(A, batch(size = 9)))]
    async fn bundle(_inputs: Vec<A>) {}
    let slow_ones = || one_at_a_time(&Started::default());
    let idle = async |flock: &Flock| _ = flock.run_until_idle().await;

    let text = warnings(slow_ones(), async |_| {}).await;
    assert!(text.contains("dropped with unfinished work") && text.contains("runs=2"), "{text}");
    assert!(warnings(Flock::builder().agent(bundle), idle).await.contains("has_waiting_inputs=true"));
    assert_eq!(warnings(slow_ones(), idle).await, "");
    assert_eq!(warnings(slow_ones().store(MemoryBackend::new()), async |_| {}).await, "");
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("dropped unfinished");
    }
}

async fn hang_with_bomb() -> B {
    let _bomb = Bomb;
    std::future::pending().await
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_drop_at_a_timeout_is_that_timeout_and_no_more() {
    // Two panics in one drop would abort the process.
    #[agent(consumes(A), publishes(B), timeout = "1s", retries = 1, best_of(2, score = |b: &B| b.v as f64))]
    async fn fragile(_input: &A) -> B {
        hang_with_bomb().await
    }
    let flock = Flock::builder().agent(fragile).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    let error = flock.run_until_idle().await.unwrap_err();
    assert_eq!(error.to_string(), "fragile failed after 2 attempts: it timed out after 1s");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_drop_at_a_cancellation_frees_the_slot() {
    #[agent(consumes(C), publishes(B))]
    async fn fragile(_input: &C) -> B {
        hang_with_bomb().await
    }
    let flock = one_at_a_time(&Started::default()).agent(fragile).build().await.unwrap();
    flock.publish(C { k: 0, v: 0 }).correlation_id("doomed").await.unwrap();
    flock.publish(a(5)).await.unwrap();
    sleep_ms(1).await;
    flock.cancel("doomed").await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(done(&flock).await, [5]);
}
