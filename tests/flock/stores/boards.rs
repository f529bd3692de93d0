//! Two boards in one PostgreSQL schema or one Dapr blackboard read each other's work, and each has its own ids.

use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::store::{Backend, Batch, Filter, Query, Row, Store, Table, Work};
use flock::{Decision, Error};

use super::{dapr, postgres};
use crate::scene::*;

/// Runs each scenario on both stores. It gets a function that opens a board by its name.
macro_rules! on_both_stores {
    ($($scenario:ident)*) => {$(
        mod $scenario {
            use super::{dapr, postgres};

            #[tokio::test]
            async fn on_dapr() {
                let (url, _) = dapr::sidecar().await;
                super::$scenario(async |board| dapr::connect(&url).await.board(board)).await;
            }

            #[tokio::test]
            #[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
            async fn on_postgres() {
                let _turn = postgres::SERVER.read().await;
                let schema = &stringify!($scenario)[..30];
                super::$scenario(async |board| postgres::connect(schema).await.board(board)).await;
            }
        }
    )*};
}

on_both_stores! {
    they_may_use_the_same_ids_and_neither_cancels_or_prunes_the_others
    a_board_reads_the_others_work_and_cannot_join_it
    a_subject_gets_its_own_answer_on_each_board
    a_board_cannot_retry_the_others_failure
    boards_that_commit_at_once_give_every_reader_one_order
}

async fn board(store: impl Store) -> Scene {
    Scene::new(agents!(Pair(consumes(A, B), publishes(C))).store(store)).await
}

async fn state(flock: &Flock, cascade: &str) -> CascadeState {
    flock.status(cascade).await.unwrap().state()
}

async fn they_may_use_the_same_ids_and_neither_cancels_or_prunes_the_others<S: Store>(open: impl AsyncFn(&str) -> S) {
    let (east, west) = (board(open("east").await).await, board(open("west").await).await);
    for (scene, v) in [(&east, 10), (&west, 20), (&east, 30), (&west, 40)] {
        let order = scene.flock.publish(a(v)).id("order-1").correlation_id("c").await.unwrap();
        assert_eq!(order.v % 20, v % 20, "its own first publish");
    }
    east.flock.cancel("c").await.unwrap();
    assert_eq!(
        [state(&east.flock, "c").await, state(&west.flock, "c").await],
        [CascadeState::Cancelled, CascadeState::Waiting]
    );
    let reader = async |name| Flock::reader(open(name).await).unwrap();
    assert_eq!(state(&reader("west").await, "c").await, CascadeState::Active);

    drop(west);
    let west = board(open("west").await).await;
    west.flock.publish(b(0)).reply_to("order-1").await.unwrap();
    west.idle().await;
    let invoice = west.flock.get_by_type::<C>().await.unwrap().remove(0);
    assert_eq!(west.flock.lineage(invoice.id()).await.unwrap()[1].downcast::<A>().unwrap().v, 20);
    for (scene, artifacts, runs) in [(&east, 1, 0), (&west, 3, 1)] {
        assert_eq!(scene.flock.query(Query::new().correlation_id("c")).await.unwrap().len(), artifacts);
        assert_eq!(scene.flock.status("c").await.unwrap().runs().len(), runs);
    }

    assert_eq!(east.flock.prune(SystemTime::now() + Duration::from_secs(60)).await.unwrap(), 1);
    assert_eq!(reader("west").await.query(Query::new()).await.unwrap().len(), 3);
}

async fn a_board_reads_the_others_work_and_cannot_join_it<S: Store>(open: impl AsyncFn(&str) -> S) {
    let (east, west) = (board(open("east").await).await, board(open("west").await).await);
    east.publish("a1@only-east a2@both").await;
    west.flock.publish(a(7)).id("a2").correlation_id("both").await.unwrap();
    east.publish("a3@both").await;
    assert_eq!(state(&west.flock, "only-east").await, CascadeState::Active);
    assert!(matches!(west.flock.publish(b(0)).reply_to("a1").await, Err(Error::UnknownArtifact(_))));

    // An id that two boards have is listed once, so a cursor finds its place.
    let third = Flock::reader(open("default").await).unwrap();
    for (flock, expected) in
        [(&west.flock, "a1=0 a2=7 a3=0"), (&east.flock, "a1=0 a2=0 a3=0"), (&third, "a1=0 a2=0 a3=0")]
    {
        let (mut query, mut listed) = (Query::new().limit(1), Vec::new());
        while let Some(artifact) = flock.query(query.clone()).await.unwrap().pop() {
            listed.push(format!("{}={}", artifact.id(), artifact.downcast::<A>().unwrap().v));
            query = query.after(artifact.id());
        }
        assert_eq!(listed.join(" "), expected);
    }
}

async fn a_subject_gets_its_own_answer_on_each_board<S: Store>(open: impl AsyncFn(&str) -> S) {
    /// Is it urgent?
    #[decision]
    struct Urgent;
    #[agent(consumes(A), decides(Urgent))]
    async fn judge(subject: &A) -> Decision<Urgent> {
        Decision::new([(if subject.v == 1 { Urgent::YES } else { Urgent::NO }, 1.0)])
    }

    for (name, v, paged) in [("east", 0, 0), ("west", 1, 1)] {
        let builder = agents!(Pager(consumes(A, when(Urgent::YES)))).agent(judge);
        let scene = Scene::new(builder.store(open(name).await)).await;
        scene.flock.publish(a(v)).id("ticket").await.unwrap();
        assert_eq!(scene.fired("pager").await.len(), paged, "{name}");
    }
}

async fn a_board_cannot_retry_the_others_failure<S: Store>(open: impl AsyncFn(&str) -> S) {
    #[agent(consumes(A))]
    async fn fragile(_: &A) -> Result<(), String> {
        Err("it is out of order".into())
    }

    let start = async |name| Scene::new(Flock::builder().agent(fragile).store(open(name).await)).await;
    let (east, west) = (start("east").await, start("west").await);
    east.publish("a1@c").await;
    let failed = east.flock.wait("c").await.unwrap_err();
    let failure = &failed.report().failures()[0];
    assert!(west.flock.retry(failure).await.unwrap_err().to_string().contains("it belongs to another board"));
    east.flock.retry(failure).await.unwrap();
}

async fn boards_that_commit_at_once_give_every_reader_one_order<S: Store>(open: impl AsyncFn(&str) -> S) {
    let mut writers = tokio::task::JoinSet::new();
    for name in ["north", "east", "south", "west"] {
        let flock = Flock::builder().store(open(name).await).build().await.unwrap();
        writers.spawn(async move {
            for v in 0..25 {
                flock.publish(a(v)).await.unwrap();
            }
            flock
        });
    }
    let (reader, mut followed) = (Flock::reader(open("default").await).unwrap(), Vec::new());
    let mut flocks = Vec::new();
    loop {
        let is_last_page = writers.is_empty();
        let query = followed.last().cloned().into_iter().fold(Query::new(), Query::after);
        followed.extend(reader.query(query).await.unwrap().iter().map(|artifact| artifact.id().clone()));
        flocks.extend(writers.try_join_next().map(Result::unwrap));
        if is_last_page {
            break;
        }
    }
    assert_eq!(followed.len(), 100, "a cursor misses nothing");
    flocks.push(Flock::reader(open("default").await).unwrap());
    for flock in flocks {
        assert!(flock.query(Query::new()).await.unwrap().iter().map(|artifact| artifact.id()).eq(&followed));
    }
}

/// Both get the same random writes, removals and takeovers, with few ids and cascades so that the boards collide.
#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn dapr_answers_every_filter_as_postgres_does() {
    let _turn = postgres::SERVER.read().await;
    let (url, _) = dapr::sidecar().await;
    let on_dapr = answers(async |board| dapr::connect(&url).await.board(board)).await;
    let on_postgres = answers(async |board| postgres::connect("like_dapr").await.board(board)).await;
    assert!(on_postgres.iter().filter(|(_, found)| found.len() > 1).count() > 200);
    for (dapr, postgres) in on_dapr.iter().zip(&on_postgres) {
        assert_eq!(dapr, postgres);
    }
}

/// Each question, with the payloads of the rows or the work that answer it.
async fn answers<B: Backend>(open: impl AsyncFn(&str) -> B) -> Vec<(String, Vec<String>)> {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    let (mut random, mut boards, mut answers) = (fastrand::Rng::with_seed(18), Vec::new(), Vec::new());
    for name in NAMES {
        boards.push(open(name).await);
        boards.last().unwrap().lead().await.unwrap();
    }
    for step in 0..200 {
        let nth = random.usize(..NAMES.len());
        match random.u8(..10) {
            0 => boards[nth].remove(keys(&mut random, 1)).await.unwrap(),
            1 => {
                boards[nth].resign();
                boards[nth] = open(NAMES[nth]).await;
                boards[nth].lead().await.unwrap();
            }
            _ => write_something(&boards[nth], step, &mut random).await,
        }
        for (name, board) in NAMES.iter().zip(&boards) {
            for table in [Table::Artifacts, Table::Records] {
                let mut filter = Filter::default();
                for list in [&mut filter.ids, &mut filter.cascades] {
                    let count = random.usize(..3);
                    *list = keys(&mut random, count);
                }
                filter.own_board = random.u8(..4) == 0;
                filter.newest_first = random.bool();
                filter.limit = random.usize(1..12);
                let rows = board.select(table, filter.clone()).await.unwrap();
                let question = format!("step {step}, board {name}, {table:?}, {filter:?}");
                answers.push((question, rows.into_iter().map(|row| row.payload).collect()));
            }
        }
        let mut work = Vec::from_iter(boards[nth].work().await.unwrap().into_iter().map(|it| it.key + &it.data));
        work.sort();
        answers.push((format!("step {step}, work"), work));
    }
    answers
}

fn keys(random: &mut fastrand::Rng, count: usize) -> Vec<String> {
    (0..count).map(|_| random.u8(..8).to_string()).collect()
}

async fn write_something(board: &impl Backend, step: u32, random: &mut fastrand::Rng) {
    let [id, cascade, key, done] = keys(random, 4).try_into().unwrap();
    let row = Row { id: id.clone(), cascade, payload: step.to_string(), ..Row::default() };
    let mut same_id = Filter::default();
    (same_id.ids, same_id.own_board) = (vec![id], true);
    let mut batch = Batch::default();
    if board.select(Table::Artifacts, same_id).await.unwrap().is_empty() {
        batch.artifacts.push(row.clone());
    }
    batch.records.extend(random.bool().then_some(row));
    batch.done_work.extend((done != key).then_some(done));
    batch.new_work.push(Work { key, data: step.to_string() });
    board.write(batch).await.unwrap();
}
