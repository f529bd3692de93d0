//! Publishes that come much faster than their runs can start. On one thread, none starts until the test yields.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use flock::prelude::*;
use flock::store::RunQuery;
use flock::{Error, Event};
use futures_util::FutureExt;

use crate::scene::*;

const COUNT: u32 = 1000;

async fn after_burst(builder: flock::FlockBuilder) -> (Scene, Artifact<A>) {
    let scene = Scene::new(builder).await;
    let last = scene.flock.publish_many((0..COUNT).map(a)).await.unwrap().pop().unwrap();
    (scene, last)
}

#[tokio::test]
async fn every_diamond_joins_its_own_halves() {
    let diamond = agents!(L(consumes(A), publishes(B)) R(consumes(A), publishes(C)) G(consumes(B, C), publishes(D)));
    let (scene, _) = after_burst(diamond).await;
    assert!(scene.idle().await.waiting().is_empty());
    let results = scene.flock.get_by_type::<D>().await.unwrap();
    assert_eq!(HashSet::<u32>::from_iter(results.iter().map(|result| result.v - 2)), HashSet::from_iter(0..COUNT));
    assert_eq!(results.len(), COUNT as usize);
}

#[tokio::test]
async fn the_newest_cascade_is_active_and_can_be_awaited() {
    let (scene, last) = after_burst(agents!(X(consumes(A), publishes(B)))).await;
    assert_eq!(scene.flock.status(last.correlation_id()).await.unwrap().state(), CascadeState::Active);
    let (scene, last) = after_burst(agents!(X(consumes(A), publishes(B)))).await;
    scene.flock.wait(last.correlation_id()).await.unwrap();
    assert_eq!(scene.flock.get_in_cascade::<B>(last.correlation_id()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_newest_cascade_can_be_cancelled() {
    let (scene, last) = after_burst(agents!(X(consumes(A), publishes(B)))).await;
    scene.flock.cancel(last.correlation_id()).await.unwrap();
    scene.idle().await;
    let made = scene.flock.get_by_type::<B>().await.unwrap();
    assert_eq!(HashSet::<u32>::from_iter(made.iter().map(|made| made.v)), HashSet::from_iter(1..COUNT));
}

#[tokio::test]
async fn a_publish_into_the_newest_cascade_starts_after_all_earlier_ones() {
    let scene = Scene::new(agents!(X(consumes(A)))).await;
    let mut events = scene.flock.events();
    let last = scene.flock.publish_many((0..COUNT).map(a)).await.unwrap().pop().unwrap();
    scene.flock.publish(a(COUNT)).correlation_id(last.correlation_id()).await.unwrap();
    let mut started = Vec::new();
    while started.len() <= COUNT as usize {
        if let Some(Event::RunStarted { inputs, .. }) = events.next().await {
            started.push(inputs[0].downcast::<A>().unwrap().v);
        }
    }
    assert_eq!(started, Vec::from_iter(0..=COUNT));
}

#[tokio::test(start_paused = true)]
async fn at_the_concurrency_limit_follow_ups_wait_for_the_burst() {
    type Starts = Arc<Mutex<String>>;
    #[agent(consumes(A), publishes(B))]
    async fn first(input: &A, starts: State<Starts>) -> B {
        starts.lock().unwrap().push('a');
        sleep_ms(u64::from(input.v) + 1).await;
        b(input.v)
    }
    #[agent(consumes(B))]
    async fn second(_input: &B, starts: State<Starts>) {
        starts.lock().unwrap().push('b');
        sleep_ms(10_000).await;
    }
    let starts = Starts::default();
    let (scene, _) =
        after_burst(Flock::builder().agent(first).agent(second).state(starts.clone()).max_concurrency(200)).await;
    scene.idle().await;
    let starts = starts.lock().unwrap();
    let overtaking = starts[..starts.rfind('a').unwrap()].matches('b').count();
    assert!(overtaking <= 1, "{overtaking} follow-ups went ahead");
}

#[tokio::test]
async fn it_counts_towards_max_pending() {
    let scene = Scene::new(agents!(X(consumes(A)) Y(consumes(A))).max_pending(600)).await;
    let publish = |v| tokio::task::coop::unconstrained(scene.flock.publish(a(v)).into_future()).now_or_never();
    assert_eq!((0..COUNT).map_while(publish).count(), 300);
}

#[tokio::test]
async fn a_pause_keeps_all_of_it_for_later() {
    let (scene, _) = after_burst(agents!(X(consumes(A), publishes(B)))).await;
    scene.flock.pause();
    scene.idle().await;
    assert!(scene.flock.get_by_type::<B>().await.unwrap().is_empty());
    scene.flock.resume();
    assert_eq!(scene.fired("x").await.len(), COUNT as usize);
}

#[tokio::test]
async fn the_store_gives_back_each_record_as_its_event_had_it() {
    let scene = Scene::new(agents!(X(consumes(C), consumes(A), publishes(B)) Y(consumes(B)))).await;
    let mut events = scene.flock.events();
    scene.flock.publish_many((0..COUNT).map(a)).await.unwrap();
    scene.idle().await;
    let stored = scene.flock.runs(RunQuery::new()).await.unwrap();
    drop(scene);
    let mut announced = Vec::new();
    while let Some(event) = events.next().await {
        if let Event::RunFinished(run) = event {
            announced.push(format!("{run:?}"));
        }
    }
    assert_eq!(announced.len(), 2 * COUNT as usize);
    assert_eq!(Vec::from_iter(stored.iter().map(|run| format!("{run:?}"))), announced);
}

#[tokio::test(start_paused = true)]
async fn publishers_that_give_up_or_stall_hold_up_no_other() {
    #[agent(consumes(A))]
    async fn slow(_input: &A) {
        sleep_ms(10).await;
    }
    let flock = Flock::builder().agent(slow).max_concurrency(1).max_pending(1).build().await.unwrap();
    flock.publish_many((0..2).map(a)).await.unwrap();
    let mut stalled = flock.publish(a(0)).into_future();
    assert!((&mut stalled).now_or_never().is_none());
    let publish = |v| {
        let flock = flock.clone();
        tokio::spawn(async move { flock.publish(a(v)).await.map(drop) })
    };
    let tasks = Vec::from_iter((0..20).map(publish));
    sleep_ms(1).await;
    for task in tasks.iter().step_by(2) {
        task.abort();
    }
    for task in tasks.into_iter().skip(1).step_by(2) {
        task.await.unwrap().unwrap();
    }

    let refused = Vec::from_iter((0..20).map(publish));
    sleep_ms(1).await;
    flock.shutdown().await.unwrap();
    for task in refused {
        assert!(matches!(task.await.unwrap(), Err(Error::ShutDown)));
    }
}
