//! Two boards in one PostgreSQL schema read each other's work, and each has its own ids.

use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::store::Query;
use flock::{Decision, Error};

use super::postgres::{SERVER, connect};
use crate::scene::*;

async fn board(schema: &str, name: &str) -> Scene {
    Scene::new(agents!(Pair(consumes(A, B), publishes(C))).store(connect(schema).await.board(name))).await
}

async fn state(flock: &Flock, cascade: &str) -> CascadeState {
    flock.status(cascade).await.unwrap().state()
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn they_may_use_the_same_ids_and_neither_cancels_or_prunes_the_others() {
    let _turn = SERVER.read().await;
    let (east, west) = (board("same_ids", "east").await, board("same_ids", "west").await);
    for (scene, v) in [(&east, 10), (&west, 20), (&east, 30), (&west, 40)] {
        let order = scene.flock.publish(a(v)).id("order-1").correlation_id("c").await.unwrap();
        assert_eq!(order.v % 20, v % 20, "its own first publish");
    }
    east.flock.cancel("c").await.unwrap();
    assert_eq!(
        [state(&east.flock, "c").await, state(&west.flock, "c").await],
        [CascadeState::Cancelled, CascadeState::Waiting]
    );
    let reader = async |name| Flock::reader(connect("same_ids").await.board(name)).unwrap();
    assert_eq!(state(&reader("west").await, "c").await, CascadeState::Active);

    drop(west);
    let west = board("same_ids", "west").await;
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

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_board_reads_the_others_work_and_cannot_join_it() {
    let _turn = SERVER.read().await;
    let (east, west) = (board("reading", "east").await, board("reading", "west").await);
    east.publish("a1@only-east a2@both").await;
    west.flock.publish(a(7)).id("a2").correlation_id("both").await.unwrap();
    east.publish("a3@both").await;
    assert_eq!(state(&west.flock, "only-east").await, CascadeState::Active);
    assert!(matches!(west.flock.publish(b(0)).reply_to("a1").await, Err(Error::UnknownArtifact(_))));

    // An id that two boards have is listed once, so a cursor finds its place.
    let third = Flock::reader(connect("reading").await).unwrap();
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

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_subject_gets_its_own_answer_on_each_board() {
    /// Is it urgent?
    #[decision]
    struct Urgent;
    #[agent(consumes(A), decides(Urgent))]
    async fn judge(subject: &A) -> Decision<Urgent> {
        Decision::new([(if subject.v == 1 { Urgent::YES } else { Urgent::NO }, 1.0)])
    }

    let _turn = SERVER.read().await;
    for (name, v, paged) in [("east", 0, 0), ("west", 1, 1)] {
        let builder = agents!(Pager(consumes(A, when(Urgent::YES)))).agent(judge);
        let scene = Scene::new(builder.store(connect("answers").await.board(name))).await;
        scene.flock.publish(a(v)).id("ticket").await.unwrap();
        assert_eq!(scene.fired("pager").await.len(), paged, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_board_cannot_retry_the_others_failure() {
    #[agent(consumes(A))]
    async fn fragile(_: &A) -> Result<(), String> {
        Err("it is out of order".into())
    }

    let _turn = SERVER.read().await;
    let open =
        async |name| Scene::new(Flock::builder().agent(fragile).store(connect("retries").await.board(name))).await;
    let (east, west) = (open("east").await, open("west").await);
    east.publish("a1@c").await;
    let failed = east.flock.wait("c").await.unwrap_err();
    let failure = &failed.report().failures()[0];
    assert!(west.flock.retry(failure).await.unwrap_err().to_string().contains("it belongs to another board"));
    east.flock.retry(failure).await.unwrap();
}
