//! A real PostgreSQL server. Each test has schemas of its own, and they take turns because one restarts the server.

mod standby;
mod tls;

use std::process::Command;

use flock::prelude::*;
use flock::store::RunQuery;
use flock::stores::Postgres;
use tokio::sync::RwLock;
use tokio_postgres::{Client, NoTls};

use super::crashes::{DONE, assert_stored, start};
use crate::scene::*;

pub(crate) static SERVER: RwLock<()> = RwLock::const_new(());

pub(crate) async fn admin() -> (Client, String) {
    let url = std::env::var("FLOCK_TEST_POSTGRES_URL").expect("scripts/test-services sets this");
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(connection);
    (client, url)
}

pub(crate) async fn url_of(schema: &str) -> String {
    let (client, url) = admin().await;
    client.batch_execute(&format!("CREATE SCHEMA IF NOT EXISTS \"{schema}\"")).await.unwrap();
    format!("{url}?options=-csearch_path%3D{schema}")
}

pub(crate) async fn connect(schema: &str) -> Postgres {
    Postgres::connect(&url_of(schema).await).await.unwrap()
}

fn port() -> u16 {
    std::env::var("FLOCK_TEST_POSTGRES_URL").unwrap().parse::<tokio_postgres::Config>().unwrap().get_ports()[0]
}

/// The path of a certificate or a key that scripts/test-services has made.
pub(crate) fn certificate(name: &str) -> String {
    format!("{}/{name}", std::env::var("FLOCK_TEST_CERTIFICATES").unwrap())
}

pub(crate) fn restart_server() {
    assert!(
        Command::new("sh")
            .args(["-c", &std::env::var("FLOCK_TEST_POSTGRES_RESTART").unwrap()])
            .status()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn a_bad_url_is_not_quoted() {
    let error = Postgres::connect("postgres://me:hunter2@127.0.0.1:hunter2/db").await.unwrap_err().to_string();
    assert!(error.contains("its URL is not of the form") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn postgres_conforms_and_refuses_a_newer_format() {
    let _turn = SERVER.write().await;
    flock::testing::check_store(connect).await.unwrap();
    admin().await.0.batch_execute("UPDATE queries.flock_format SET version = 99").await.unwrap();
    assert!(Postgres::connect(&url_of("queries").await).await.unwrap_err().to_string().contains("the format 99"));
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn boards_share_artifacts_but_not_work_and_a_deposed_leader_cannot_commit() {
    let _turn = SERVER.write().await;
    let board =
        async |name| Scene::new(agents! { Pair(consumes(A, B)) }.store(connect("shared").await.board(name))).await;
    let (east, west) = (board("east").await, board("west").await);
    east.publish("a1@w").await;
    west.publish("b1@w").await;
    assert_eq!((west.flock.get_by_type::<A>().await.unwrap().len(), west.fired("pair").await.len()), (1, 0));

    restart_server();
    let successor = board("east").await;
    assert!(east.flock.publish(b(0)).await.unwrap_err().to_string().contains("taken over"));
    successor.publish("b2@w").await;
    assert_eq!(successor.fired("pair").await, ["a1 b2"]);
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_standby_process_finishes_after_kills_and_a_restart_of_the_server() {
    let _turn = SERVER.write().await;
    let (url, mut printed) = (url_of("standby").await, Vec::new());
    let (mut leader, mut lines) = start(&url, 150);
    for round in 0..4 {
        printed.extend(lines.by_ref().take(30));
        let standby = start(&url, 150);
        printed.extend(lines.by_ref().take(30));
        if round == 2 {
            // The leader may end with an error now, if a publish is under way.
            restart_server();
        }
        leader.kill().unwrap();
        leader.wait().unwrap();
        (leader, lines) = standby;
    }
    printed.extend(lines);
    assert!(leader.wait().unwrap().success() && printed.last().unwrap().ends_with(DONE));
    assert_stored(&Flock::reader(connect("standby").await).unwrap(), &printed).await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_leader_outlives_a_restart_of_the_server_in_mid_run() {
    #[agent(consumes(A), publishes(B), max_concurrency = 4)]
    async fn copy(input: &A) -> B {
        if input.v == 100 {
            tokio::task::spawn_blocking(restart_server).await.unwrap();
        }
        sleep_ms(2).await;
        b(input.v)
    }

    let _turn = SERVER.write().await;
    let flock = Flock::builder().agent(copy).store(connect("outage").await).build().await.unwrap();
    flock.publish_many((0..250).map(a)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(
        (flock.get_by_type::<B>().await.unwrap().len(), flock.runs(RunQuery::new()).await.unwrap().len()),
        (250, 250)
    );
}
