//! A flock whose wall clock jumps. It runs in this test binary, started again with libfaketime.

use std::process::Command;
use std::time::{Duration, SystemTime};

use flock::Until;
use flock::prelude::*;

use crate::scene::*;

/// Names the file from which libfaketime reads how far the wall clock is off.
const OFFSET_FILE: &str = "FAKETIME_TIMESTAMP_FILE";
const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(30);

#[agent(schedule(cron = "0 3 * * *"), publishes(D))]
async fn nightly() -> D {
    D { k: 0, v: 0 }
}

#[agent(consumes(A), publishes(C))]
async fn reader(input: &A) -> C {
    C { k: 0, v: input.v }
}

#[agent(consumes(B, batch(size = 9, timeout = "10ms")), publishes(C))]
async fn bundle(_inputs: Vec<B>) -> C {
    C { k: 1, v: 0 }
}

/// Without libfaketime it has nothing to do.
#[tokio::test]
async fn the_process_under_test() {
    let Some(offset_file) = std::env::var_os(OFFSET_FILE) else { return };
    let set_clock = async |offset: &str| {
        let next = std::path::Path::new(&offset_file).with_extension("next");
        std::fs::write(&next, offset).unwrap();
        std::fs::rename(next, &offset_file).unwrap();
        sleep_ms(20).await;
    };
    let embargoed = |time| Visibility::after(time, Visibility::Public);
    let flock = Flock::builder().agent(nightly).agent(reader).agent(bundle).build().await.unwrap();
    flock.publish(a(1)).visibility(embargoed(20 * HOUR)).await.unwrap();

    set_clock("+24h").await;
    flock.run_until(Until::exists::<D>().and(Until::any(|c: &C| c.v == 1)), PATIENCE).await.unwrap();
    let fresh = flock.publish(a(2)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.prune(SystemTime::now() - HOUR).await.unwrap();
    assert_eq!(flock.status(fresh.correlation_id()).await.unwrap().state(), CascadeState::Completed);

    set_clock("+12h").await;
    let sealed = flock.publish(a(3)).visibility(embargoed(HOUR)).await.unwrap();
    assert!(sealed.created_at() <= SystemTime::now() + Duration::from_secs(1));
    flock.publish(b(0)).await.unwrap();
    flock.run_until(Until::any(|c: &C| c.k == 1), PATIENCE).await.unwrap();
    assert_eq!(flock.status(sealed.correlation_id()).await.unwrap().state(), CascadeState::Waiting);
    println!("both jumps were followed");
}

#[test]
#[ignore = "needs libfaketime, which scripts/test-services installs"]
fn schedules_embargoes_timeouts_and_prune_follow_jumps_of_the_wall_clock() {
    let offset_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&offset_file, "+0").unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["wall_clock::the_process_under_test", "--nocapture"])
        .env("LD_PRELOAD", std::env::var("FLOCK_TEST_LIBFAKETIME").expect("scripts/test-services sets this"))
        .env(OFFSET_FILE, offset_file.path())
        .envs([("FAKETIME_NO_CACHE", "1"), ("DONT_FAKE_MONOTONIC", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("both jumps were followed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}
