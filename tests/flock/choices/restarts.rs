//! Deadlines and races across the end of a process.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use flock::FlockBuilder;
use flock::prelude::*;
use flock::store::{Backend, MemoryBackend, MemoryStore, Query, RunQuery, Store};
use flock::stores::{Postgres, Sqlite};
use tokio::time::{Instant, sleep, sleep_until};

use super::races::{judge, quick, slow};
use super::{HOUR, ended, expired, state};
use crate::scene::*;
use crate::stores::postgres::{SERVER, url_of};

/// Takes an hour. Its `v` says whether it had a B.
#[agent(consumes(A, maybe(B), deadline = "2h"), publishes(C))]
async fn closer(_: &A, b: Option<&B>) -> C {
    sleep(HOUR).await;
    C { k: 0, v: b.is_some().into() }
}

#[tokio::test(start_paused = true)]
async fn a_restart_neither_moves_a_deadline_nor_lets_a_late_publish_in() {
    let (backend, start) = (MemoryBackend::new(), Instant::now());
    let open = async || Scene::new(Flock::builder().agent(closer).store(backend.clone())).await;
    open().await.publish("a1@w").await;
    sleep(HOUR).await;
    let scene = open().await;
    sleep(HOUR + HOUR / 2).await;
    assert_eq!(state(&scene.flock, "w").await, CascadeState::Active);
    scene.publish("b1@w").await;
    drop(scene);

    let scene = open().await;
    scene.flock.wait("w").await.unwrap();
    assert_eq!((start.elapsed().as_secs() + 1) / 60, 210);
    assert_eq!(scene.flock.get_by_type::<C>().await.unwrap().iter().map(|c| c.v).collect::<Vec<_>>(), [0]);
    assert_eq!(
        scene.flock.explain("closer", "b1").await.unwrap().to_string(),
        "closer let B b1 expire: no firing was left to take it"
    );
    assert_eq!(state(&scene.flock, "w").await, CascadeState::Completed);
    scene.flock.shutdown().await.unwrap();
    assert!(backend.work().await.unwrap().is_empty());
}

/// Each agent takes a time of its own, so that no race is close.
async fn by_its_name(request: EngineRequest) -> Result<EngineReply, flock::BoxError> {
    let mut reply = EngineReply::new();
    sleep_ms(if request.contract().agent() == "tortoise" { 100_000 } else { 10 }).await;
    for output in request.contract().outputs() {
        for _ in 0..*output.count().start() {
            reply = reply.with_json(output, &request.artifacts()[0].to_json()?)?;
        }
    }
    Ok(reply)
}

#[flock_type]
struct Item {
    k: u32,
    v: u32,
}

async fn every_choice(store: impl Store) -> Flock {
    let builder = agents! {
        Timed(consumes(A, maybe(B), deadline = "333ms"))
        Joined(consumes(A, maybe(B), join(by = k), deadline = "444ms"))
        Split(consumes(A), publishes(Item, fan_out = 2))
        Picky(consumes(A, where = |a| a.k > 0), publishes(C))
        Optional(consumes(Item, maybe(C)))
        Hare(consumes(A), publishes(D))
        Tortoise(consumes(A), publishes(D))
        Race(consumes(Item, first(D)))
    };
    builder.engine(by_its_name).store(store).build().await.unwrap()
}

/// Publishes every 100 ms, and gives every run by its agent and its inputs, of which outputs go by their type.
async fn play(seed: u64, backend: Option<&MemoryBackend>) -> Vec<String> {
    let (mut script, mut crashes, start) =
        (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed), Instant::now());
    let mut flock = match backend {
        Some(backend) => every_choice(backend.clone()).await,
        None => every_choice(MemoryStore::new()).await,
    };
    for step in 0..24 {
        let at = |millis: u64| sleep_until(start + Duration::from_millis(step * 100 + millis));
        at(0).await;
        let (k, id, cascade) = (script.u32(..3), format!("{step}"), format!("{}{}", script.u8(..3), step / 8));
        match script.bool() {
            true => drop(flock.publish(A { k, v: 0 }).id(id).correlation_id(cascade).await.unwrap()),
            false => drop(flock.publish(B { k, v: 0 }).id(id).correlation_id(cascade).await.unwrap()),
        }
        if let Some(backend) = backend.filter(|_| crashes.bool()) {
            at(crashes.choice([0, 5, 10, 15, 20, 55]).unwrap()).await;
            drop(flock);
            flock = every_choice(backend.clone()).await;
        }
    }
    sleep_ms(1000).await;
    let waiting = flock.run_until_idle().await.unwrap().waiting().to_vec();
    let mut outcome = Vec::from_iter(waiting.iter().map(|it| format!("{} holds {:?}", it.agent(), it.artifacts())));
    for run in flock.runs(RunQuery::new()).await.unwrap() {
        let mut line = format!("{} in {} on", run.agent(), run.correlation_id());
        for id in run.inputs() {
            let input = flock.query(Query::new().ids([id])).await.unwrap().remove(0);
            line += &if input.parents().is_empty() {
                format!(" {id}")
            } else {
                format!(" {}{:?}", input.produced_by(), input.parents())
            };
        }
        outcome.push(line);
    }
    outcome.sort();
    outcome
}

#[tokio::test(start_paused = true)]
async fn restarts_at_random_moments_change_no_choice() {
    for seed in 0..25 {
        let expected = play(seed, None).await;
        assert!(
            expected.iter().any(|run| run.starts_with("race")) && !expected.iter().any(|run| run.contains("tortoise"))
        );
        assert_eq!(play(seed, Some(&MemoryBackend::new())).await, expected, "seed {seed}");
    }
}

const STORE: &str = "FLOCK_TEST_CHOICES_STORE";

/// Does not end in the process that is killed.
#[agent(consumes(A, first(B)), publishes(C), name = "judge")]
async fn hanging_judge(_: &A, _: &B) -> C {
    println!("\njudging");
    std::future::pending().await
}

#[agent(consumes(C, maybe(D), deadline = "2h"))]
async fn porter(_: &C, _: Option<&D>) {}

async fn on(place: &str) -> FlockBuilder {
    let builder = Flock::builder().agent(slow).agent(quick).agent(porter);
    if place.starts_with("postgres") {
        builder.store(Postgres::connect(place).await.unwrap())
    } else {
        builder.store(Sqlite::open(place).await.unwrap())
    }
}

/// Begins a deadline and a race in the store that the environment names. Without one it has nothing to do.
#[tokio::test]
async fn the_process_under_test() {
    if let Ok(place) = std::env::var(STORE) {
        let scene = Scene::new(on(&place).await.agent(hanging_judge)).await;
        scene.publish("c1@timed a1@race").await;
        sleep(Duration::from_secs(60)).await;
    }
}

async fn survives_a_kill(place: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "choices::restarts::the_process_under_test", "--nocapture"]).env(STORE, place);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "judging"));
    child.kill().unwrap();
    child.wait().unwrap();
    let killed_at = SystemTime::now();

    let scene = Scene::new(on(place).await.agent(judge)).await;
    let report = scene.idle().await;
    assert_eq!((ended(&scene.flock).await, expired(&report)), (vec!["quick".into(), "judge".into()], Vec::new()));
    let deadline = scene.flock.status("timed").await.unwrap().waiting()[0].deadline().unwrap();
    assert!(killed_at + HOUR < deadline && deadline < killed_at + 2 * HOUR);
    scene.publish("d1@timed d2@race").await;
    scene.idle().await;
    assert_eq!([state(&scene.flock, "timed").await, state(&scene.flock, "race").await], [CascadeState::Completed; 2]);
}

#[tokio::test]
async fn a_kill_keeps_the_deadline_and_the_loser_stopped_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    survives_a_kill(folder.path().join("choices.db").to_str().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_kill_keeps_the_deadline_and_the_loser_stopped_on_postgres() {
    let _server = SERVER.read().await;
    survives_a_kill(&url_of(&format!("choices{:x}", fastrand::u64(..))).await).await;
}
