//! A standby that cannot take over says why.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use flock::Flock;
use flock::stores::Postgres;

use super::{SERVER, admin, connect, url_of};
use crate::scene::sleep_ms;
use crate::stores::crashes::DONE;

/// A flock that drives the schema `name`, and the URL of a role of that name, which needs a password.
async fn driver_and_role(name: &str) -> (Flock, String) {
    let driver = Flock::builder().store(connect(name).await).build().await.unwrap();
    run(&format!("CREATE ROLE {name} LOGIN PASSWORD 'hunter2' IN ROLE flock")).await;
    (driver, url_of(name).await.replace("flock@", &format!("{name}:hunter2@")))
}

async fn run(sql: &str) {
    admin().await.0.batch_execute(sql).await.unwrap();
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn it_fails_once_its_password_has_changed() {
    let _turn = SERVER.read().await;
    let (_driver, url) = driver_and_role("rotated").await;
    let standby = Flock::builder().store(Postgres::connect(&url).await.unwrap().standby(true)).build();
    let (standby, ()) = tokio::join!(standby, run("ALTER ROLE rotated PASSWORD 'another'"));
    let error = standby.unwrap_err().to_string();
    assert!(
        error.contains("cannot take over: password authentication failed") && !error.contains("hunter2"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn it_does_not_take_over_tables_that_a_newer_flock_has_migrated() {
    let _turn = SERVER.read().await;
    let standby = connect("overtaken").await.standby(true);
    run("UPDATE overtaken.flock_format SET version = 99").await;
    let error = Flock::builder().store(standby).build().await.unwrap_err().to_string();
    assert!(error.contains("the format 99"), "{error}");
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn it_warns_while_the_server_has_no_room_and_then_takes_over() {
    let _turn = SERVER.read().await;
    let (driver, url) = driver_and_role("crowded").await;
    let mut example = Command::new(env!("CARGO_BIN_EXE_crash-safe"));
    let mut standby = example.args([&url, "3"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (client, _) = admin().await;
    while client.query("SELECT 1 FROM pg_stat_activity WHERE usename = 'crowded'", &[]).await.unwrap().is_empty() {
        assert!(standby.try_wait().unwrap().is_none());
        sleep_ms(20).await;
    }
    run("ALTER ROLE crowded CONNECTION LIMIT 1").await;
    let warning = BufReader::new(standby.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.contains("the board `default` waits for PostgreSQL: too many connections"), "{warning}");

    run("ALTER ROLE crowded CONNECTION LIMIT -1").await;
    driver.shutdown().await.unwrap();
    let output = tokio::task::spawn_blocking(|| standby.wait_with_output()).await.unwrap().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(DONE), "{output:?}");
}
