//! A worker takes many quick runs at once. One of them that blocks or sleeps must hold up none of the others.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use flock::prelude::*;

use crate::scene::*;

/// Enough for a backlog, from which a worker fills its local queue.
const RUNS: u32 = 1000;
/// Early and late in the first local queues, so that those have runs both done and still to do.
const SLOW_POSITIONS: [u32; 4] = [1, 3, 20, 100];

struct Progress {
    slow: u32,
    finished: AtomicU32,
    others_are_done: mpsc::Sender<()>,
    wait_for_others: Mutex<mpsc::Receiver<()>>,
}

impl Progress {
    fn new(slow: u32) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { slow, finished: AtomicU32::new(0), others_are_done: sender, wait_for_others: Mutex::new(receiver) }
    }
}

#[agent(consumes(A), publishes(B))]
async fn block_thread(a: &A, progress: State<Progress>) -> Result<B, mpsc::RecvTimeoutError> {
    if a.v == progress.slow {
        // The timeout only turns a deadlock into a failure.
        progress.wait_for_others.lock().unwrap().recv_timeout(Duration::from_secs(60))?;
    }
    Ok(b(a.v))
}

#[agent(consumes(A), publishes(B))]
async fn sleep(a: &A, progress: State<Progress>) -> B {
    if a.v == progress.slow {
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
    b(a.v)
}

/// It is downstream, so that it counts only runs whose outputs have been committed.
#[agent(consumes(B))]
async fn count(_: &B, progress: State<Progress>) {
    if progress.finished.fetch_add(1, Ordering::SeqCst) + 1 == RUNS - 1 {
        progress.others_are_done.send(()).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_run_that_blocks_its_thread_holds_up_no_queued_run() {
    for slow in SLOW_POSITIONS {
        let flock = Flock::builder().agent(block_thread).agent(count).state(Progress::new(slow)).build().await.unwrap();
        flock.publish_many((0..RUNS).map(a)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        let outputs = flock.get_by_type::<B>().await.unwrap();
        assert_eq!((outputs.len(), outputs.last().unwrap().v), (RUNS as usize, slow));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_sleeps_holds_up_no_queued_run() {
    for slow in SLOW_POSITIONS {
        let flock = Flock::builder().agent(sleep).agent(count).state(Progress::new(slow)).build().await.unwrap();
        flock.publish_many((0..RUNS).map(a)).await.unwrap();
        // A paused clock moves only once every task waits.
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(flock.get_by_type::<B>().await.unwrap().len() as u32, RUNS - 1, "with run {slow} asleep");
        flock.run_until_idle().await.unwrap();
        assert_eq!(flock.get_by_type::<B>().await.unwrap().len() as u32, RUNS);
    }
}
