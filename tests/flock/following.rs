//! Following one artifact: the events of its descendants alone, until their work has ended.

use std::collections::BTreeSet;
use std::time::Duration;

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{Event, Following, Visibility};
use tokio::time::{Instant, timeout};

use crate::limits::seeds;
use crate::scene::*;

const DAY: Duration = Duration::from_secs(86_400);

pub(crate) fn tell(event: &Event) -> String {
    match event {
        Event::Published(artifact) => format!("{}{}", artifact.type_name(), artifact.to_json().unwrap()["v"]),
        Event::RunStarted { agent, .. } => format!("{agent}("),
        Event::RunFinished(run) => format!("){}", run.agent()),
        other => format!("{other:?}").split(['(', ' ']).next().unwrap().to_owned(),
    }
}

/// The events up to the end, or up to `..` if a day passes without one.
pub(crate) async fn told(following: &mut Following) -> String {
    let mut told = Vec::new();
    loop {
        match timeout(DAY, following.next()).await {
            Ok(Some(event)) => told.push(tell(&event)),
            Ok(None) => return told.join(" "),
            Err(_) => return format!("{} ..", told.join(" ")),
        }
    }
}

/// Takes `v` milliseconds.
#[agent(consumes(A), publishes(B))]
async fn slow(input: &A) -> B {
    sleep_ms(input.v.into()).await;
    b(input.v)
}

#[tokio::test(start_paused = true)]
async fn another_publish_into_the_cascade_is_neither_told_nor_waited_for() {
    for is_durable in [false, true] {
        let builder = agents!(Next(consumes(B), publishes(C))).agent(slow);
        let scene = Scene::new(if is_durable { builder.store(MemoryBackend::new()) } else { builder }).await;
        let began = Instant::now();
        let mut long = scene.flock.publish(a(9000)).correlation_id("chat").follow().await.unwrap();
        let mut short = scene.flock.publish(a(5)).correlation_id("chat").follow().await.unwrap();
        assert_eq!(told(&mut short).await, "A5 slow( B5 )slow next( C6 )next");
        assert!(began.elapsed() < Duration::from_secs(1));
        assert_eq!(told(&mut long).await, "A9000 slow( B9000 )slow next( C9001 )next");
    }
}

#[tokio::test(start_paused = true)]
async fn it_ends_where_nothing_fires_and_where_only_a_reply_could_go_on() {
    let scene = Scene::new(agents!(Both(consumes(A, B), publishes(C)))).await;
    assert_eq!(told(&mut scene.flock.publish(D { k: 0, v: 0 }).follow().await.unwrap()).await, "D0");
    let mut first = scene.flock.publish(a(1)).follow().await.unwrap();
    assert_eq!(told(&mut first).await, "A1");
    let mut reply = scene.flock.publish(b(7)).reply_to(first.artifact().id()).follow().await.unwrap();
    assert_eq!(told(&mut reply).await, "B7 both( C2 )both");
}

#[tokio::test(start_paused = true)]
async fn a_gate_is_waited_for_while_other_work_of_the_cascade_may_fill_it() {
    let scene = Scene::new(agents!(Both(consumes(D, B), publishes(C))).agent(slow)).await;
    scene.flock.publish(a(50)).correlation_id("w").await.unwrap();
    let mut following = scene.flock.publish(D { k: 0, v: 1 }).correlation_id("w").follow().await.unwrap();
    assert_eq!(told(&mut following).await, "D1 both( C2 )both");
}

#[tokio::test(start_paused = true)]
async fn it_goes_through_a_join_into_the_partners_cascade() {
    let scene = Scene::new(agents!(Join(consumes(A, B, join(by = k)), publishes(C)) Last(consumes(C)))).await;
    let mut following = scene.flock.publish(b(0)).follow().await.unwrap();
    assert_eq!(told(&mut following).await, "B0 ..");
    scene.publish("a1:9 b1:9").await;
    scene.flock.publish(a(3)).await.unwrap();
    assert_eq!(told(&mut following).await, "join( C4 )join last( )last");
}

#[tokio::test(start_paused = true)]
async fn it_ends_when_its_input_expires() {
    let scene = Scene::new(agents!(Join(consumes(A, B, join(by = k, within = "1h"))))).await;
    assert_eq!(told(&mut scene.flock.publish(a(0)).follow().await.unwrap()).await, "A0 Expired");
}

#[tokio::test(start_paused = true)]
async fn of_a_batch_it_gives_the_shared_run_and_its_own_item() {
    #[agent(consumes(A, batch(size = 3, timeout = "1m")), publishes(B, fan_out = each))]
    async fn each(inputs: Vec<A>) -> Vec<B> {
        inputs.iter().map(|input| b(input.v * 10)).collect()
    }
    let scene = Scene::new(agents!(Next(consumes(B), publishes(C))).agent(each)).await;
    let mut first = scene.flock.publish(a(1)).follow().await.unwrap();
    let mut second = scene.flock.publish(a(2)).follow().await.unwrap();
    assert_eq!(told(&mut second).await, "A2 each( B20 )each next( C21 )next");
    assert_eq!(told(&mut first).await, "A1 each( B10 )each next( C11 )next");
}

#[tokio::test(start_paused = true)]
async fn it_lasts_while_a_run_waits_for_a_person() {
    #[agent(consumes(A), publishes(D), asks(B -> C))]
    async fn asker(input: &A, ctx: Ctx) -> flock::Result<D> {
        let answer: C = ctx.ask(b(input.v)).await?;
        Ok(D { k: 0, v: answer.v })
    }
    let flock = Flock::builder().agent(asker).build().await.unwrap();
    let mut following = flock.publish(a(1)).follow().await.unwrap();
    assert_eq!(told(&mut following).await, "A1 asker( B1 RunWaiting ..");
    flock.answer(flock.inbox().await.unwrap()[0].id(), C { k: 0, v: 8 }).await.unwrap();
    assert_eq!(told(&mut following).await, "C8 asker( D8 )asker");
}

#[tokio::test(start_paused = true)]
async fn it_ends_with_a_cancellation_and_with_the_flock() {
    let flock = Flock::builder().agent(slow).build().await.unwrap();
    let mut cancelled = flock.publish(a(u32::MAX)).correlation_id("w").follow().await.unwrap();
    let mut dropped = flock.publish(a(u32::MAX)).follow().await.unwrap();
    sleep_ms(1).await;
    flock.cancel("w").await.unwrap();
    assert_eq!(told(&mut cancelled).await, "A4294967295 slow( Cancelled");
    drop(flock);
    assert_eq!(told(&mut dropped).await, "A4294967295 slow(");
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_told_and_still_shows_in_the_next_report() {
    #[agent(consumes(A), retries = 1)]
    async fn broken(_: &A) -> anyhow::Result<()> {
        anyhow::bail!("no")
    }
    let flock = Flock::builder().agent(broken).build().await.unwrap();
    let mut following = flock.publish(a(0)).follow().await.unwrap();
    assert_eq!(told(&mut following).await, "A0 broken( RunRetrying WorkflowErrornull )broken");
    flock.run_until_idle().await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn an_earlier_artifact_is_followed_from_its_stored_descendants_on() {
    let scene = Scene::new(agents!(First(consumes(D), publishes(A))).agent(slow)).await;
    let publish = || scene.flock.publish(D { k: 0, v: 99 }).id("d");
    publish().await.unwrap();
    sleep_ms(1).await;
    for mut following in [scene.flock.follow("d").await.unwrap(), publish().follow().await.unwrap()] {
        assert_eq!(told(&mut following).await, "D99 A100 B100 )slow");
    }
    assert_eq!(told(&mut scene.flock.follow("d").await.unwrap()).await, "D99 A100 B100");
    assert!(matches!(scene.flock.follow("e").await, Err(flock::Error::UnknownArtifact(_))));
}

#[tokio::test(start_paused = true)]
async fn a_tenant_follows_its_own_artifact_though_another_has_the_id() {
    let scene = Scene::new(agents!(Own(consumes(A), publishes(B), per_tenant))).await;
    let publish = |v, tenant| scene.flock.publish(a(v)).id("x").visibility(Visibility::tenant(tenant)).follow();
    let (first, second) = tokio::join!(publish(1, "acme"), publish(5, "globex"));
    assert_eq!(told(&mut second.unwrap()).await, "A5 own( B6 )own");
    assert_eq!(told(&mut first.unwrap()).await, "A1 own( B2 )own");
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_followers_that_read_late_each_get_their_own_and_miss_nothing() {
    let flock = Flock::builder().agent(slow).build().await.unwrap();
    let mut followers = Vec::new();
    for v in 0..10_000 {
        followers.push(flock.publish(a(v)).follow().await.unwrap());
    }
    flock.run_until_idle().await.unwrap();
    for (v, mut following) in followers.into_iter().enumerate() {
        assert_eq!(told(&mut following).await, format!("A{v} slow( B{v} )slow"));
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_falls_far_behind_its_own_events_is_told_so_and_still_ends() {
    #[agent(consumes(A), publishes(B, fan_out = 70_000))]
    async fn many(_: &A) -> Vec<B> {
        (0..70_000).map(b).collect()
    }
    let flock = Flock::builder().agent(many).build().await.unwrap();
    let mut following = flock.publish(a(0)).follow().await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert!(matches!(following.next().await, Some(Event::Lagged(missed)) if missed == 70_003 - 65_536));
    assert!(told(&mut following).await.ends_with("B69999 )many"));
}

/// The oracle walks up from each artifact, where a follower goes down.
#[tokio::test(start_paused = true)]
async fn properties_a_follower_gets_exactly_the_artifacts_that_have_its_own_in_their_lineage() {
    #[agent(consumes(B, batch(size = 3, timeout = "20ms")), publishes(C, fan_out = 2))]
    struct Batch;
    #[agent(consumes(C, C, join(by = k, within = "30ms")), publishes(D))]
    struct Pair;
    for seed in seeds(40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let scene = Scene::new(Flock::builder().agent(slow).agent(Batch).agent(Pair)).await;
        let mut readers = Vec::new();
        for _ in 0..random.usize(1..9) {
            let publish = scene.flock.publish(a(random.u32(0..40))).correlation_id(random.u8(0..3).to_string());
            let mut following = publish.follow().await.unwrap();
            readers.push(tokio::spawn(async move {
                let mut seen = BTreeSet::new();
                while let Some(event) = following.next().await {
                    if let Event::Published(artifact) = event {
                        assert!(seen.insert(artifact.id().to_string()));
                    }
                }
                (following.artifact().clone(), seen)
            }));
            sleep_ms(random.u64(0..15)).await;
        }
        sleep_ms(1000).await;
        for reader in readers {
            let (root, seen) = timeout(DAY, reader).await.unwrap().unwrap();
            let mut descendants = BTreeSet::new();
            for artifact in scene.flock.query(Query::new()).await.unwrap() {
                if scene.flock.lineage(artifact.id()).await.unwrap().iter().any(|it| it.id() == root.id()) {
                    descendants.insert(artifact.id().to_string());
                }
            }
            assert_eq!(seen, descendants, "seed {seed}");
        }
    }
}

#[agent(consumes(A), publishes(B), workflow = Inner)]
struct Middle;

#[workflow(inputs(A), agents(slow), outputs(B))]
struct Inner;

#[workflow(inputs(A), agents(Middle), outputs(B))]
struct Outer;

#[agent(consumes(A), publishes(B), workflow = Outer)]
struct Top;

#[tokio::test(start_paused = true)]
async fn it_goes_into_inner_workflows_also_when_it_begins_in_the_middle_of_one() {
    for builder in [Flock::builder(), Flock::builder().store(MemoryBackend::new())] {
        let flock = builder.agent(Top).build().await.unwrap();
        flock.publish(a(9000)).correlation_id("chat").await.unwrap();
        let mut following = flock.publish(a(50)).correlation_id("chat").follow().await.unwrap();
        sleep_ms(20).await;
        let mut late = flock.follow(following.artifact().id()).await.unwrap();

        let way_in = "A50 top( A50 RunWaiting top/middle( A50 RunWaiting top/middle/slow(";
        let way_out = "B50 )top/middle/slow top/middle( B50 )top/middle top( B50 )top";
        assert_eq!(told(&mut following).await, format!("{way_in} {way_out}"));
        assert_eq!(told(&mut late).await, format!("A50 A50 A50 {way_out}"));
        assert_eq!(told(&mut flock.follow(late.artifact().id()).await.unwrap()).await, "A50 A50 A50 B50 B50 B50");
        assert_eq!(flock.status("chat").await.unwrap().state(), CascadeState::Active);
    }
}

#[agent(consumes(B, D), publishes(C))]
async fn adder(first: &B, second: &D) -> C {
    C { k: 0, v: first.v + second.v }
}

#[workflow(inputs(A, D), agents(slow, adder), outputs(C))]
struct Adding;

#[tokio::test(start_paused = true)]
async fn a_call_gives_the_events_of_all_its_inputs_and_then_its_result() {
    let flock = Adding::builder().build().await.unwrap();
    let add = |first, second| flock.call::<C>((a(first), D { k: 0, v: second })).follow();
    let (mut call, unread, mut stuck) =
        (add(5, 2).await.unwrap(), add(1, 1).await.unwrap(), flock.call::<C>(a(3)).follow().await.unwrap());
    let mut told = Vec::new();
    while let Some(event) = call.next().await {
        told.push(tell(&event));
    }
    assert_eq!(told.join(" "), "A5 D2 slow( B5 )slow adder( C7 )adder");
    assert_eq!([call.output().await.unwrap().v, unread.output().await.unwrap().v], [7, 2]);

    while stuck.next().await.is_some() {}
    assert!(matches!(stuck.output().await, Err(flock::Error::Stuck(_))));
}

#[tokio::test(start_paused = true)]
async fn to_drop_a_followed_call_cancels_it() {
    let flock = Adding::builder().build().await.unwrap();
    let mut call = flock.call::<C>(a(9000)).follow().await.unwrap();
    assert_eq!(tell(&call.next().await.unwrap()), "A9000");
    let cascade = call.input().correlation_id().clone();
    drop(call);
    assert_eq!(flock.status(cascade).await.unwrap().state(), CascadeState::Cancelled);
}
