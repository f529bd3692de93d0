//! Workers that pause, and that shut down in mid-run.

use std::time::Duration;

use flock::prelude::*;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Place;
use crate::scene::*;

#[agent(consumes(A), publishes(B))]
async fn work(input: &A, starts: State<UnboundedSender<()>>, hangs: State<bool>) -> B {
    starts.send(()).unwrap();
    if *hangs {
        std::future::pending::<()>().await;
    }
    b(input.v)
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn more_shutdowns_than_a_run_may_lose_workers_do_not_fail_it() {
    let place = Place::new().await;
    let (starts, mut started) = unbounded_channel::<()>();
    let worker = async |hangs: bool| place.on(Flock::builder().agent(work).state(starts.clone()).state(hangs)).await;
    for _ in 0..7 {
        let flock = worker(true).await.build().await.unwrap();
        flock.publish(a(1)).id("a").correlation_id("c").await.unwrap();
        started.recv().await.unwrap();
        flock.shutdown_within(Duration::from_millis(100)).await.unwrap();
    }

    let last = worker(false).await.paused().build().await.unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(5), started.recv()).await.is_err());
    last.resume();
    last.wait("c").await.unwrap();
    assert_eq!(last.get_by_type::<B>().await.unwrap().len(), 1);
}
