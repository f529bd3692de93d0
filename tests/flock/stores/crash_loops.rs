//! Runs that kill their process, and healthy ones beside them. The process is this test binary, started again.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{Backend, MemoryBackend, RunQuery};
use flock::stores::Sqlite;
use flock::{FailureKind, FlockBuilder};
use tokio::time::Instant;

use crate::scene::*;

const STORE: &str = "FLOCK_TEST_CRASH_LOOP_STORE";

#[flock_type]
#[derive(PartialEq)]
enum Job {
    Healthy,
    Endless,
    Overflows,
    AbortsInAnotherThread,
}

#[flock_type]
struct Done;

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { 1 + std::hint::black_box(recurse(depth + 1)) }
}

#[agent(consumes(Job), publishes(Done))]
async fn work(job: &Job) -> Done {
    // The deadly jobs wait less, so that the healthy ones are under way when they strike.
    sleep_ms(if *job == Job::Healthy { 20 } else { 10 }).await;
    match job {
        Job::Healthy => {}
        Job::Endless => std::future::pending().await,
        Job::Overflows => _ = recurse(0),
        Job::AbortsInAnotherThread => tokio::task::spawn_blocking(|| std::process::abort()).await.unwrap(),
    }
    Done
}

async fn on(path: &Path) -> FlockBuilder {
    Flock::builder().agent(work).store(Sqlite::open(path).await.unwrap())
}

/// Works off the store that the environment names. Without one it has nothing to do.
#[tokio::test]
async fn the_process_under_test() {
    if let Some(path) = std::env::var_os(STORE) {
        let flock = on(path.as_ref()).await.build().await.unwrap();
        let mut report = std::pin::pin!(flock.run_until_idle());
        while tokio::time::timeout(Duration::from_millis(200), &mut report).await.is_err() {
            println!("\nbusy");
        }
        assert_eq!(flock.shutdown().await.unwrap().unfinished_runs(), 0);
    }
}

async fn store_with(jobs: Vec<Job>) -> (tempfile::TempDir, Command) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.db");
    let flock = on(&path).await.paused().build().await.unwrap();
    flock.publish_many(jobs).await.unwrap();
    flock.shutdown().await.unwrap();

    let mut process = Command::new(std::env::current_exe().unwrap());
    process.args(["crash_loops::the_process_under_test", "--nocapture"]).env(STORE, path).current_dir(&folder);
    process.stdout(Stdio::piped());
    (folder, process)
}

/// Restarts the process until it ends by itself. Gives the number of crashes, of finished jobs, and the failed jobs.
async fn work_off(jobs: Vec<Job>) -> (usize, usize, Vec<Job>) {
    let (folder, mut process) = store_with(jobs).await;
    let crashes = (0..40).take_while(|_| !process.output().unwrap().status.success()).count();
    let reader = Flock::reader(Sqlite::open(folder.path().join("jobs.db")).await.unwrap()).unwrap();
    let mut failed = Vec::new();
    for run in reader.runs(RunQuery::new()).await.unwrap() {
        if let Some(failure) = run.failure() {
            assert_eq!(failure.kind(), FailureKind::Crash);
            assert!(failure.message().contains("the process died"), "{failure}");
            failed.push((*reader.get_in_cascade::<Job>(run.correlation_id()).await.unwrap()[0]).clone());
        }
    }
    (crashes, reader.get_by_type::<Done>().await.unwrap().len(), failed)
}

#[tokio::test]
async fn a_stack_overflow_fails_its_own_run_after_a_few_crashes() {
    let jobs = vec![Job::Healthy, Job::Healthy, Job::Overflows, Job::Healthy];
    let (crashes, done, failed) = work_off(jobs).await;
    assert_eq!((done, failed), (3, vec![Job::Overflows]));
    // A disk that stalls can cost one more.
    assert!(crashes <= 5, "{crashes}");
}

#[tokio::test]
async fn two_deadly_runs_are_found_among_hundreds() {
    let job = |index| if index % 150 == 77 { Job::Overflows } else { Job::Healthy };
    let (crashes, done, failed) = work_off((0..300).map(job).collect()).await;
    assert_eq!((done, failed), (298, vec![Job::Overflows; 2]));
    assert!(crashes <= 12, "{crashes}");
}

#[tokio::test]
async fn a_run_that_kills_from_another_thread_is_found_too() {
    let (crashes, done, failed) = work_off(vec![Job::Healthy, Job::AbortsInAnotherThread]).await;
    assert_eq!((done, failed), (1, vec![Job::AbortsInAnotherThread]));
    assert!(crashes <= 17, "{crashes}");
}

#[tokio::test]
async fn kills_from_outside_do_not_fail_a_run_that_waits() {
    let (folder, mut process) = store_with(vec![Job::Endless]).await;
    for _ in 0..7 {
        let mut child = process.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "busy"), "the run has ended");
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let reader = Flock::reader(Sqlite::open(folder.path().join("jobs.db")).await.unwrap()).unwrap();
    assert!(reader.runs(RunQuery::new()).await.unwrap().is_empty());
}

/// When each run started, by its input's `k`.
type Starts = Arc<Mutex<Vec<(u32, Instant)>>>;

/// Takes `v` seconds.
#[agent(consumes(A), publishes(B))]
async fn slow(input: &A, starts: State<Starts>) -> B {
    starts.lock().unwrap().push((input.k, Instant::now()));
    sleep_ms(u64::from(input.v) * 1000).await;
    b(0)
}

async fn restart(rows: &MemoryBackend) -> (Flock, Starts) {
    let starts = Starts::default();
    (Flock::builder().agent(slow).state(starts.clone()).store(rows.clone()).build().await.unwrap(), starts)
}

/// Runs of these lengths, which have been cut short so often. To the store, a dropped flock is one that was killed.
async fn interrupted(seconds: impl IntoIterator<Item = u32>, times: usize) -> MemoryBackend {
    let rows = MemoryBackend::new();
    let inputs = seconds.into_iter().zip(0..).map(|(v, k)| A { k, v });
    restart(&rows).await.0.publish_many(inputs).await.unwrap();
    for _ in 1..times {
        let _flock = restart(&rows).await;
        sleep_ms(10).await;
    }
    rows
}

/// The second at which each run starts in the next flock, by `k`. That flock also gets a new run, which is last.
async fn start_times(rows: &MemoryBackend) -> Vec<u64> {
    let zero = Instant::now();
    let (flock, starts) = restart(rows).await;
    flock.publish(A { k: u32::MAX, v: 0 }).await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(rows.work().await.unwrap(), []);
    let mut starts = starts.lock().unwrap().clone();
    starts.sort();
    starts.iter().map(|(_, at)| (*at - zero).as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn one_crash_holds_nothing_up_and_after_two_the_suspects_take_turns() {
    assert_eq!(start_times(&interrupted([1, 2, 3], 1).await).await, [0, 0, 0, 0]);
    assert_eq!(start_times(&interrupted([1, 2, 3], 2).await).await, [0, 1, 3, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_suspect_holds_up_new_work_and_the_next_suspect_only_for_a_while() {
    assert_eq!(start_times(&interrupted([86_400, 1], 2).await).await, [0, 60, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_suspects_share_sixteen_rounds() {
    let starts = start_times(&interrupted([1; 1000], 2).await).await;
    assert_eq!(starts[..1000].iter().max(), Some(&15));
}

#[tokio::test(start_paused = true)]
async fn shutdowns_count_for_nothing() {
    for (crashes, expected) in [(1, [0, 0, 0]), (2, [0, 5, 10])] {
        let rows = interrupted([5, 5], crashes).await;
        for _ in 0..30 {
            let (flock, _) = restart(&rows).await;
            sleep_ms(10).await;
            flock.shutdown_within(Duration::from_secs(1)).await.unwrap();
        }
        assert_eq!(start_times(&rows).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_given_up_can_be_retried_and_a_suspect_can_be_cancelled() {
    let rows = interrupted([5], 18).await;
    let (flock, starts) = restart(&rows).await;
    let failed = flock.run_until_idle().await.unwrap_err();
    assert!(starts.lock().unwrap().is_empty());
    flock.retry(&failed.report().failures()[0]).await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap().len(), 1);

    let rows = interrupted([5, 5], 2).await;
    let (flock, _) = restart(&rows).await;
    for input in flock.get_by_type::<A>().await.unwrap() {
        flock.cancel(input.correlation_id()).await.unwrap();
    }
    flock.shutdown().await.unwrap();
    assert_eq!((flock.get_by_type::<B>().await.unwrap().len(), rows.work().await.unwrap()), (0, Vec::new()));
}
