//! Retention of the memory store: what it drops changes no later result, and no reader loses its place.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::time::{Duration, SystemTime};

use axum::body::{Body, to_bytes};
use axum::http::Request;
use flock::prelude::*;
use flock::server::Server;
use flock::store::Query;
use flock::{AnyArtifact, BoxError, Budget, Charge, Error, FlockBuilder, Retention};
use serde_json::Value;
use tower::ServiceExt;

use super::seeds;
use crate::scene::*;

#[flock_type]
struct Message(u32);

/// All that a run could know of its cascade.
#[flock_type]
#[derive(PartialEq)]
struct Reply {
    turn: u32,
    first_message: u32,
    context: Vec<String>,
}

#[agent(consumes(Message), publishes(Reply))]
struct Bot;

#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn spread(input: &A) -> Vec<B> {
    (0..input.v).map(b).collect()
}

async fn model(request: EngineRequest) -> Result<EngineReply, BoxError> {
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 2, output: 1 });
    let ctx = request.ctx();
    let turn = ctx.get::<u32>("turn").await?.unwrap_or(0) + 1;
    ctx.set("turn", &turn)?;
    if turn == 1 {
        ctx.set("first", &request.input::<Message>()?.0)?;
    }
    let describe = |it: &AnyArtifact| match it.downcast::<Message>() {
        Some(message) => format!("message {}", message.0),
        None => format!("reply {}", it.downcast::<Reply>().unwrap().turn),
    };
    let context = request.context().await?.iter().map(describe).collect();
    Ok(EngineReply::new().with(Reply { turn, first_message: ctx.get("first").await?.unwrap(), context }))
}

fn chats() -> FlockBuilder {
    Flock::builder().agent(Bot).agent(spread).engine(model).cascade_budget(Budget::new().runs(30))
}

/// The reply or the failure, and the tokens that the chat has read so far.
async fn say(flock: &Flock, chat: &str, message: u32) -> (Result<Reply, String>, Option<u64>) {
    flock.publish(Message(message)).correlation_id(chat).await.unwrap();
    match flock.wait(chat).await {
        Ok(report) => {
            let reply = flock.get_in_cascade::<Reply>(chat).await.unwrap().pop().unwrap();
            (Ok(Reply::clone(&reply)), report.usage().input_tokens())
        }
        Err(failed) => {
            let report = failed.report();
            (Err(report.failures().last().unwrap().to_string()), report.usage().input_tokens())
        }
    }
}

async fn flood(flock: &Flock, count: usize) {
    flock.publish_many(vec![C { k: 0, v: 0 }; count]).await.unwrap();
}

async fn ids(flock: &Flock, query: Query) -> Vec<String> {
    flock.query(query).await.unwrap().iter().map(|it| it.id().to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn properties_of_retention_a_chat_goes_on_as_without_it() {
    for seed in seeds(12) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limit = rng.usize(40..120);
        let without = chats().build().await.unwrap();
        let with = chats().retention(Retention::at_most(limit).reports(1)).build().await.unwrap();
        // Half the seeds have floods, after which the earlier turns of a chat are gone.
        let has_floods = seed % 2 == 0;
        let mut forgotten = 0;
        for message in 0..110 {
            let chat = format!("chat {}", message % 3);
            let mut expected = say(&without, &chat, message).await;
            let mut actual = say(&with, &chat, message).await;
            if let (true, Ok(expected), Ok(actual)) = (has_floods, &mut expected.0, &mut actual.0) {
                assert!(expected.context.ends_with(&actual.context), "seed {seed}, message {message}");
                actual.context.clone_from(&expected.context);
            }
            assert_eq!(actual, expected, "seed {seed}, message {message}");

            let width = rng.u32(..3);
            let count = if has_floods && rng.u8(..10) == 0 { 2 * limit } else { 0 };
            for flock in [&without, &with] {
                flock.publish(a(width)).await.unwrap();
                flood(flock, count).await;
            }
            _ = without.run_until_idle().await;
            forgotten += with.run_until_idle().await.unwrap_or_else(|failed| failed.report().clone()).forgotten();
        }

        let kept = with.query(Query::new()).await.unwrap();
        assert_eq!(forgotten + kept.len(), without.summary(Query::new()).await.unwrap().total, "seed {seed}");
        assert!(kept.len() <= limit + 3 * 34, "seed {seed}: {} of {limit}", kept.len());
        let kept_ids: BTreeSet<_> = kept.iter().map(AnyArtifact::id).collect();
        let mut children = BTreeMap::<_, u32>::new();
        for parent in kept.iter().flat_map(AnyArtifact::parents) {
            assert!(kept_ids.contains(parent), "seed {seed}: an output has outlived its input");
            *children.entry(parent).or_default() += 1;
        }
        for input in kept.iter().filter_map(AnyArtifact::downcast::<A>) {
            assert_eq!(children.get(input.id()).unwrap_or(&0), &input.v, "seed {seed}: a fan-out is cut");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn properties_of_retention_a_paging_reader_gets_each_kept_artifact_once_and_in_order() {
    for seed in seeds(20) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let builder = agents!(Hold(consumes(D, D))).retention(Retention::at_most(rng.usize(1..30)).waiting(1000));
        let flock = Scene::new(builder).await.flock;
        let mut published = 0;
        let mut last_read = 0;
        let mut cursor = Query::new();
        for _ in 0..30 {
            for _ in 0..rng.usize(..40) {
                published += 1;
                let id = published.to_string();
                // A `D` waits, and so stays while newer artifacts go.
                match rng.u8(..10) {
                    0 => drop(flock.publish(D { k: 0, v: 0 }).id(&id).correlation_id(&id).await.unwrap()),
                    _ => drop(flock.publish(a(0)).id(&id).await.unwrap()),
                }
            }
            let size = rng.usize(1..10);
            let mut unread = ids(&flock, Query::new()).await;
            unread.retain(|id| id.parse::<u32>().unwrap() > last_read);
            unread.truncate(size);
            let page = ids(&flock, cursor.clone().limit(size)).await;
            assert_eq!(page, unread, "seed {seed}");
            if let Some(last) = page.last() {
                last_read = last.parse().unwrap();
                cursor = Query::new().after(last);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cursor_outlasts_the_memory_of_its_id_if_that_was_generated() {
    let scene = Scene::new(agents!(Hold(consumes(D, D))).retention(Retention::at_most(4))).await;
    let flock = &scene.flock;
    scene.publish("d1@older").await;
    sleep_ms(5).await;
    let cursor = flock.publish(a(0)).await.unwrap();
    scene.publish("a1 d2@newer").await;
    flood(flock, 100_010).await;

    let after = ids(flock, Query::new().after(cursor.id())).await;
    assert_eq!(after, ids(flock, Query::new()).await[1..]);
    assert_eq!(ids(flock, Query::new().newest_first().after(cursor.id())).await, ["d1"]);
    assert!(matches!(flock.query(Query::new().after("a1")).await, Err(Error::UnknownArtifact(_))));
}

#[tokio::test(start_paused = true)]
async fn a_client_pages_on_after_an_artifact_that_retention_has_dropped() {
    let scene = Scene::new(agents!(Sink(consumes(A))).retention(Retention::at_most(2))).await;
    for word in ["a1", "a2", "a3", "a4", "a5"] {
        scene.publish(word).await;
        scene.idle().await;
    }
    let router = Server::new(scene.flock).router();
    let get = async |after: &str| {
        let request = Request::get(format!("/api/v1/artifacts?after={after}")).body(Body::empty()).unwrap();
        router.clone().oneshot(request).await.unwrap()
    };
    let body = to_bytes(get("a1").await.into_body(), usize::MAX).await.unwrap();
    let page: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!([&page["items"][0]["id"], &page["items"][1]["id"]], ["a4", "a5"]);
    assert_eq!(get("a0").await.status(), 404);
}

#[tokio::test(start_paused = true)]
async fn a_stream_goes_on_when_what_it_has_read_is_pruned() {
    let flock = Flock::builder().store(flock::store::MemoryBackend::new()).build().await.unwrap();
    flood(&flock, 500).await;
    sleep_ms(5).await;
    let last = flock.publish(a(0)).await.unwrap();
    let mut stream = flock.stream(Query::new());
    let mut next = async || poll_fn(|context| stream.as_mut().poll_next(context)).await.unwrap().unwrap();
    for _ in 0..500 {
        next().await;
    }
    assert_eq!(flock.prune(last.created_at()).await.unwrap(), 500);
    assert_eq!(next().await.id(), last.id());
}

#[tokio::test(start_paused = true)]
async fn a_cascade_beyond_the_limit_can_be_read_whole_when_it_ends() {
    let flock = chats().retention(Retention::at_most(10)).build().await.unwrap();
    flock.publish(a(100)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap().len(), 100);
    flood(&flock, 10).await;
    assert_eq!(flock.run_until_idle().await.unwrap().forgotten(), 101);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_replies_keeps_its_ancestors() {
    let flock = Flock::builder().retention(Retention::at_most(10)).build().await.unwrap();
    let mut last = flock.publish(a(0)).await.unwrap();
    for v in 1..100 {
        last = flock.publish(a(v)).reply_to(last.id()).await.unwrap();
    }
    assert_eq!(flock.lineage(last.id()).await.unwrap().len(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_failure_a_cancellation_and_state_outlast_their_cascades_until_those_are_pruned() {
    #[agent(consumes(B))]
    async fn refuse(_: &B) -> Result<(), &'static str> {
        Err("no")
    }
    let builder = agents!(Hold(consumes(D, D))).agent(refuse).agent(Bot).engine(model);
    let flock = builder.retention(Retention::at_most(4).reports(1)).build().await.unwrap();
    for cascade in ["failed", "also failed"] {
        flock.publish(b(0)).correlation_id(cascade).await.unwrap();
    }
    flock.publish(D { k: 0, v: 0 }).correlation_id("cancelled").await.unwrap();
    flock.cancel("cancelled").await.unwrap();
    say(&flock, "chat", 0).await.0.unwrap();
    flood(&flock, 20).await;
    assert_eq!(flock.summary(Query::new()).await.unwrap().by_type.len(), 1);

    assert_eq!(flock.status("failed").await.unwrap().state(), CascadeState::Failed);
    assert_eq!(flock.wait("failed").await.unwrap_err().to_string(), "refuse failed: no");
    assert!(matches!(flock.publish(a(0)).correlation_id("cancelled").await, Err(Error::Cancelled(_))));

    flock.prune(SystemTime::now() + Duration::from_secs(7 * 86_400)).await.unwrap();
    assert!(matches!(flock.status("failed").await, Err(Error::UnknownCascade(_))));
    flock.publish(a(0)).correlation_id("cancelled").await.unwrap();
    assert_eq!(say(&flock, "chat", 1).await.0.unwrap().turn, 1);
}

#[tokio::test(start_paused = true)]
async fn only_so_many_cascades_are_remembered_and_a_flood_of_requests_pushes_out_no_chat() {
    let flock = chats().retention(Retention::at_most(4)).build().await.unwrap();
    let request = flock.publish(Message(0)).await.unwrap().correlation_id().to_string();
    say(&flock, "chat", 0).await.0.unwrap();
    flock.publish_many(vec![a(0); 10_010]).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(say(&flock, "chat", 1).await.0.unwrap().turn, 2);
    assert_eq!(say(&flock, &request, 1).await.0.unwrap().turn, 1);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_ends_in_batches_leaves_the_store_within_its_limit() {
    let agents = agents! {
        Step(consumes(A), publishes(B))
        Bulk(consumes(B, batch(size = 10)), publishes(C))
        Save(consumes(C), publishes(D))
    };
    let scene = Scene::new(agents.retention(Retention::at_most(100))).await;
    scene.flock.publish_many((0..1000).map(a)).await.unwrap();
    let forgotten = scene.idle().await.forgotten();
    let kept = scene.flock.summary(Query::new()).await.unwrap().total;
    assert!(kept <= 100 && kept + forgotten == 2200, "{kept} kept, {forgotten} forgotten");
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_a_chat_shares_outlasts_the_other_cascade() {
    #[agent(consumes(C, batch(size = 2)))]
    async fn refuse(_: Vec<C>) -> Result<(), &'static str> {
        Err("no")
    }
    let flock = Flock::builder().agent(refuse).retention(Retention::at_most(20)).build().await.unwrap();
    for cascade in ["other", "chat"] {
        flock.publish(C { k: 0, v: 0 }).correlation_id(cascade).await.unwrap();
    }
    flock.run_until_idle().await.unwrap_err();
    for _ in 0..30 {
        flock.publish(a(0)).correlation_id("chat").await.unwrap();
        flock.publish_many([b(0), b(0)]).await.unwrap();
    }
    assert!(flock.get_in_cascade::<C>("other").await.unwrap().is_empty());
    assert_eq!(flock.status("chat").await.unwrap().state(), CascadeState::Failed);
}
