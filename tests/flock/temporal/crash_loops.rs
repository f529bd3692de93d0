//! A run that kills its workers, and healthy ones beside it. A worker is this test binary, started again.

use std::process::Command;
use std::time::Duration;

use flock::prelude::*;
use flock::store::RunQuery;
use flock::temporal::Temporal;
use flock::{FailureKind, FlockBuilder};

use super::Place;
use crate::scene::*;
use crate::stores::postgres::SERVER;

const QUEUE: &str = "FLOCK_TEST_CRASH_LOOP_QUEUE";

/// Kills the process if `k` is 1, while the others are under way.
#[agent(consumes(A), publishes(B))]
async fn work(input: &A) -> B {
    sleep_ms(if input.k == 1 { 300 } else { 600 }).await;
    if input.k == 1 {
        std::process::abort();
    }
    b(0)
}

async fn on(place: &Place, role: fn(Temporal) -> Temporal) -> FlockBuilder {
    let temporal = place.temporal().queue_for(work, "doomed").heartbeat_timeout(Duration::from_secs(2));
    place.with(Flock::builder().agent(work), role(temporal)).await
}

/// Works on the queue that the environment names, until its runs have ended. Without one it has nothing to do.
#[tokio::test]
async fn the_worker_under_test() {
    if let Ok(name) = std::env::var(QUEUE) {
        let place = Place { name, _server: SERVER.read().await };
        let flock = on(&place, |temporal| temporal.work_on(["doomed"])).await.build().await.unwrap();
        _ = flock.run_until_idle().await;
        _ = flock.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn only_the_run_that_kills_its_workers_fails() {
    let (place, folder) = (Place::new().await, tempfile::tempdir().unwrap());
    let main = on(&place, |temporal| temporal).await.build().await.unwrap();
    main.publish_many((0..6).map(|k| A { k, v: 0 })).await.unwrap();
    let mut worker = Command::new(std::env::current_exe().unwrap());
    worker.arg("crash_loops::the_worker_under_test").env(QUEUE, &place.name).current_dir(&folder);
    let restart_until_done = move || (0..20).take_while(|_| !worker.output().unwrap().status.success()).count();
    let crashes = tokio::task::spawn_blocking(restart_until_done).await.unwrap();
    assert!(crashes < 20);

    let runs = main.runs(RunQuery::new()).await.unwrap();
    let failures: Vec<_> = runs.iter().filter_map(|run| run.failure()).collect();
    assert_eq!((runs.len(), failures.len(), failures[0].kind()), (6, 1, FailureKind::Crash));
    assert_eq!(main.get_in_cascade::<A>(failures[0].correlation_id()).await.unwrap()[0].k, 1);
}
