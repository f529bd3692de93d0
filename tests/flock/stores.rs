//! A store that has to wait, and that sometimes fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use flock::prelude::*;
use flock::store::{Change, History, MemoryStore, Query, Receipt, Store};
use flock::{AnyArtifact, BoxError, CorrelationId, Error};

use crate::scene::*;

#[derive(Default)]
struct Disk {
    broken: AtomicBool,
    commits: AtomicUsize,
    contents: MemoryStore,
}

struct SlowStore(Arc<Disk>);

impl Store for SlowStore {
    async fn commit(&self, changes: &[Change]) -> Result<Vec<Receipt>, BoxError> {
        sleep_ms(10).await;
        if self.0.broken.load(Ordering::Relaxed) {
            return Err("the disk is full".into());
        }
        self.0.commits.fetch_add(1, Ordering::Relaxed);
        self.0.contents.commit(changes).await
    }

    async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>, BoxError> {
        self.0.contents.artifacts(query).await
    }

    async fn history(&self, cascade: &CorrelationId) -> Result<History, BoxError> {
        self.0.contents.history(cascade).await
    }
}

#[agent(consumes(A), publishes(B))]
async fn copy(input: &A) -> B {
    sleep_ms(input.v.into()).await;
    b(input.v)
}

async fn on_slow_store() -> (Flock, Arc<Disk>) {
    let disk = Arc::new(Disk::default());
    (Flock::builder().agent(copy).store(SlowStore(disk.clone())).build().await.unwrap(), disk)
}

async fn copies(flock: &Flock) -> usize {
    flock.run_until_idle().await.unwrap();
    flock.get_by_type::<B>().await.unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn commits_are_grouped() {
    let (flock, disk) = on_slow_store().await;
    flock.publish_many((0..200).map(|_| a(0))).await.unwrap();
    assert_eq!(copies(&flock).await, 200);
    assert!(disk.commits.load(Ordering::Relaxed) <= 3);
}

#[tokio::test(start_paused = true)]
async fn while_the_store_fails_publishes_are_refused_and_finished_work_is_kept() {
    let (flock, disk) = on_slow_store().await;
    flock.publish(a(100)).await.unwrap();
    disk.broken.store(true, Ordering::Relaxed);
    sleep_ms(1000).await;
    let refused = flock.publish(a(0)).await.unwrap_err();
    assert!(matches!(refused, Error::Store(_)) && refused.to_string().contains("the disk is full"), "{refused}");
    disk.broken.store(false, Ordering::Relaxed);
    assert_eq!(copies(&flock).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_publish_that_is_dropped_in_mid_commit_still_runs() {
    let (flock, _) = on_slow_store().await;
    tokio::time::timeout(std::time::Duration::from_millis(5), flock.publish(a(0))).await.unwrap_err();
    assert_eq!(copies(&flock).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_ends_while_its_cancellation_commits_lands_nothing() {
    let (flock, _) = on_slow_store().await;
    flock.publish(a(5)).correlation_id("w").await.unwrap();
    flock.cancel("w").await.unwrap();
    assert_eq!(copies(&flock).await, 0);
}
