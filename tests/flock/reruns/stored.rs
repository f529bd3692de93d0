//! A rerun of what another process has stored, and one that outlasts its own process.

use std::time::SystemTime;

use flock::store::MemoryBackend;
use flock::stores::Sqlite;

use super::reads::{Assistant, Message, chat, talk};
use super::*;
use crate::stores::postgres::{SERVER, connect};
use crate::temporal::Place;

/// Each step has a flock of its own.
async fn a_chat_runs_again_after_a_restart(open: impl AsyncFn(FlockBuilder) -> Flock) {
    let log = Log::default();
    let flock = open(chat(&log)).await;
    let messages = talk(&flock).await;
    flock.shutdown().await.unwrap();

    let flock = open(chat(&log)).await;
    let again = flock.rerun("c").replace(messages[2].id(), Message("x".into())).await.unwrap();
    assert_eq!(replies(&flock, &again).await, ["1(a)", "2(a 1(a) b)", "4(a 1(a) b 2(a 1(a) b) x)"]);
    assert_eq!(settled::<Facts>(&flock, &again).await[2].0, "3");
    flock.shutdown().await.unwrap();

    let flock = open(chat(&log)).await;
    assert_eq!(executed(&flock, &again).await, ["assistant", "counter"]);
    assert_eq!(flock.status(&again).await.unwrap().rerun_of().unwrap().cascade(), "c");
    let third = flock.rerun(&again).from(Assistant).await.unwrap();
    assert_eq!(executed(&flock, &third).await, ["assistant"; 3]);
    flock.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_chat_runs_again_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = async || Sqlite::open(folder.path().join("chat.db")).await.unwrap();
    a_chat_runs_again_after_a_restart(async |builder| builder.store(store().await).build().await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_chat_runs_again_on_postgres() {
    let _server = SERVER.read().await;
    a_chat_runs_again_after_a_restart(async |builder| builder.store(connect("rerun").await).build().await.unwrap())
        .await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_chat_runs_again_on_temporal() {
    let place = Place::new().await;
    a_chat_runs_again_after_a_restart(async |builder| place.on(builder).await.build().await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn on_temporal_the_join_and_the_batch_of_a_rerun_stay_within_it() {
    let place = Place::new().await;
    let builder = agents!(
        X(consumes(A, B, join(by = k)), publishes(C))
        Y(consumes(C, batch(size = 2)), publishes(D))
        Z(consumes(D))
    );
    let scene = Scene::new(place.on(builder).await).await;
    scene.publish("a1@c:7 b1@c:7 a2@c:8 b2@c:8").await;
    scene.idle().await;
    scene.publish("b3@other:7 a4@more:9 b4@more:9").await;
    scene.idle().await;
    let again = scene.flock.rerun("c").from("y").await.unwrap();
    assert_eq!(executed(&scene.flock, &again).await, ["y", "z"]);
    let report = scene.idle().await;
    let mut waiting = Vec::from_iter(report.waiting().iter().map(|it| it.correlation_id().to_string()));
    waiting.sort();
    assert_eq!(waiting, ["more", "other"]);
}

/// The cascade of the newest artifact.
async fn newest_cascade(flock: &Flock) -> CorrelationId {
    flock.query(Query::new().newest_first().limit(1)).await.unwrap()[0].correlation_id().clone()
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_at_any_moment_the_next_flock_finishes_the_rerun() {
    for moment in [1, 9, 11, 19, 21, 29] {
        let (store, log) = (MemoryBackend::default(), Log::default());
        let open = async || chat(&log).store(store.clone()).build().await.unwrap();
        let flock = open().await;
        talk(&flock).await;
        let rerun = async { flock.wait(flock.rerun("c").from(Assistant).await.unwrap()).await };
        assert!(tokio::time::timeout(Duration::from_millis(moment), rerun).await.is_err());
        drop(flock);
        tokio::task::yield_now().await;

        let flock = open().await;
        let again = newest_cascade(&flock).await;
        flock.run_until_idle().await.unwrap();
        assert_eq!(flock.status(&again).await.unwrap().state(), CascadeState::Completed, "at {moment}");
        assert_eq!(replies(&flock, &again).await, ["4(a)", "5(a 4(a) b)", "6(a 4(a) b 5(a 4(a) b) c)"], "at {moment}");
        assert_eq!(executed(&flock, &again).await, ["assistant"; 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rerun_that_has_stopped_between_two_turns_waits_and_wait_finishes_it() {
    let (store, log) = (MemoryBackend::default(), Log::default());
    let open = async || chat(&log).store(store.clone()).build().await.unwrap();
    let flock = open().await;
    talk(&flock).await;
    let rerun = flock.rerun("c").from(Assistant).into_future();
    assert!(tokio::time::timeout(Duration::from_millis(1), rerun).await.is_err());
    flock.shutdown().await.unwrap();

    let flock = open().await;
    let again = newest_cascade(&flock).await;
    let status = flock.status(&again).await.unwrap();
    assert_eq!((status.state(), status.rerun_of().unwrap().publishes_left()), (CascadeState::Waiting, 2));
    let (one, other) = tokio::join!(replies(&flock, &again), replies(&flock, &again));
    assert_eq!(one, ["4(a)", "5(a 4(a) b)", "6(a 4(a) b 5(a 4(a) b) c)"]);
    assert_eq!(other, one);
}

#[tokio::test(start_paused = true)]
async fn a_run_fails_if_its_original_was_pruned_while_the_rerun_was_down() {
    let (store, log) = (MemoryBackend::default(), Log::default());
    let flock = desk(&log).store(store.clone()).build().await.unwrap();
    say(&flock, Ticket("fire".into())).await;
    flock.pause();
    let again = flock.rerun("c").from(sorter).await.unwrap();
    assert_eq!(flock.prune(SystemTime::now() + HOUR).await.unwrap(), 1);
    drop(flock);
    tokio::task::yield_now().await;

    let flock = desk(&log).store(store).build().await.unwrap();
    let failed = flock.wait(&again).await.unwrap_err().to_string();
    assert!(failed.contains("clerk failed") && failed.contains("has been removed since its rerun began"), "{failed}");
    assert_eq!(log.counts(DESK), [2, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_its_agent_could_no_longer_make_executes() {
    let store = MemoryBackend::default();
    let open = async |builder: FlockBuilder| Scene::new(builder.store(store.clone())).await;
    let scene = open(agents!(X(consumes(A), publishes(B)) Y(consumes(B), publishes(C)) Z(consumes(A)))).await;
    scene.publish("a1@c").await;
    scene.flock.shutdown().await.unwrap();

    for (builder, expected) in [
        (agents!(X(consumes(A), publishes(B)) Y(consumes(B), publishes(C)) Z(consumes(A)) W(consumes(C))), "w z"),
        (agents!(X(consumes(A), publishes(B)) Y(consumes(B), publishes(D)) Z(consumes(A))), "y z"),
        (agents!(X(consumes(A), publishes(B, fan_out = 2)) Y(consumes(B)) Z(consumes(A))), "x y y z"),
        (agents!(X(consumes(A), publishes(B), visibility = Private("y")) Y(consumes(B)) Z(consumes(A))), "x y z"),
        (agents!(V(consumes(A), publishes(B)) Y(consumes(B), publishes(C)) Z(consumes(A))), "v y z"),
    ] {
        let flock = open(builder).await.flock;
        let again = flock.rerun("c").from("z").await.unwrap();
        assert_eq!(executed(&flock, &again).await.join(" "), expected);
        flock.shutdown().await.unwrap();
    }

    let flock = open(agents!(Y(consumes(B)))).await.flock;
    assert!(refusal(flock.rerun("c")).await.contains("does not know the type `A`"));
}
