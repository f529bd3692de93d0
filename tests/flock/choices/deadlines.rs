//! `maybe(T)` of a publish, with its `deadline`.

use flock::prelude::*;
use flock::{Error, FlockBuilder};
use tokio::time::{Instant, sleep};

use super::{HOUR, expired, state};
use crate::scene::*;

fn in_a_cascade() -> FlockBuilder {
    agents!(G(consumes(A, maybe(B), deadline = "1h")))
}

#[tokio::test(start_paused = true)]
async fn wait_waits_for_the_deadline_and_run_until_idle_does_not() {
    let (scene, start) = (Scene::new(in_a_cascade()).await, Instant::now());
    scene.publish("a1@w1 a2@w2").await;
    let report = scene.idle().await;
    assert_eq!(report.waiting()[0].to_string(), "g holds A and waits for B until its deadline, in 1h");
    assert!(report.waiting()[0].deadline().is_some() && report.waiting()[0].lacks() == [("B", 1)]);
    assert_eq!(state(&scene.flock, "w1").await, CascadeState::Waiting);

    scene.publish("b2@w2").await;
    scene.flock.wait("w2").await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 0);
    scene.flock.wait("w1").await.unwrap();
    assert_eq!((start.elapsed().as_secs() + 1) / 60, 60);
    sleep(2 * HOUR).await;
    assert_eq!(scene.fired("g").await, ["a2 b2", "a1"]);
}

#[tokio::test(start_paused = true)]
async fn an_early_publish_waits_and_a_late_one_is_reported() {
    let scene = Scene::new(in_a_cascade()).await;
    scene.publish("b1@w1 a2@w2").await;
    sleep(2 * HOUR).await;
    scene.publish("a1@w1 b2@w2 b3@w1").await;
    let report = scene.idle().await;
    assert_eq!((expired(&report), report.waiting().len()), (vec!["b2 Late".to_owned(), "b3 Late".to_owned()], 0));
    assert_eq!(scene.fired("g").await, ["a2", "a1 b1"]);
    assert_eq!(state(&scene.flock, "w2").await, CascadeState::Completed);
    let explanation = scene.flock.explain("g", "b2").await.unwrap();
    assert_eq!(explanation.to_string(), "g let B b2 expire: no firing was left to take it");
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_what_an_agent_makes_of_a_later_publish() {
    let scene = Scene::new(agents!(Triage(consumes(C), publishes(B)) G(consumes(A, maybe(B), deadline = "1h")))).await;
    scene.publish("a1@w1 a2@w2").await;
    sleep(HOUR / 2).await;
    scene.publish("c1@w1").await;
    sleep(HOUR).await;
    scene.publish("c2@w2").await;
    assert_eq!(scene.idle().await.expired().len(), 1);
    assert_eq!(scene.fired("g").await, ["a1 triage#1.B1", "a2"]);
    assert_eq!(state(&scene.flock, "w2").await, CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cuts_a_slow_agent_short_and_is_not_waited_for_if_none_can_come() {
    #[agent(consumes(A, where = |a| a.k > 0), publishes(B))]
    async fn slow(_: &A) -> B {
        sleep(2 * HOUR).await;
        b(0)
    }
    let scene = Scene::new(in_a_cascade().agent(slow)).await;
    scene.publish("a1@w1:1 a2@w2:0").await;
    let start = Instant::now();
    scene.flock.wait("w2").await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 0);
    assert_eq!(scene.flock.wait("w1").await.unwrap().expired().len(), 1);
    assert_eq!(scene.fired("g").await, ["a2", "a1"]);
    assert_eq!(state(&scene.flock, "w1").await, CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn among_several_groups_a_publish_must_say_which_it_answers() {
    let builder = agents!(F(consumes(A), publishes(C, fan_out = 3)) G(consumes(C, maybe(B), deadline = "1h")));
    let scene = Scene::new(builder).await;
    scene.publish("a1@w").await;
    scene.idle().await;
    let vague = scene.flock.publish(b(0)).correlation_id("w").await;
    assert!(matches!(vague, Err(Error::Ambiguous { candidates, .. }) if candidates.len() == 3));
    let items = scene.flock.get_by_type::<C>().await.unwrap();
    scene.flock.publish(b(0)).id("b1").reply_to(items[1].id()).await.unwrap();
    scene.flock.publish(b(0)).id("b2").reply_to(items[1].id()).await.unwrap();
    assert_eq!(expired(&scene.idle().await), ["b2 Late"]);
    scene.flock.wait("w").await.unwrap();
    assert_eq!(scene.fired("g").await, ["f#1.C2 b1", "f#1.C1", "f#1.C3"]);

    scene.publish("b3@early a2@early").await;
    assert_eq!(expired(&scene.idle().await), ["b3 Ambiguous"]);
}

#[tokio::test(start_paused = true)]
async fn a_join_pairs_by_key_until_the_deadline() {
    let scene = Scene::new(agents!(G(consumes(A, maybe(B), join(by = k), deadline = "1h")))).await;
    scene.publish("b1@p1:1 a1@o1:1 a2@o2:2 a3@o3:3").await;
    sleep(HOUR / 2).await;
    scene.publish("b2@p2:2").await;
    scene.flock.wait("o3").await.unwrap();
    scene.publish("b3@p3:3").await;
    assert_eq!(scene.fired("g").await, ["a1 b1", "a2 b2", "a3"]);
    assert_eq!(state(&scene.flock, "p3").await, CascadeState::Waiting);
    sleep(2 * HOUR).await;
    assert_eq!(expired(&scene.idle().await), ["b3 JoinWindow"]);
    assert_eq!(state(&scene.flock, "p3").await, CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_ends_the_timer() {
    let scene = Scene::new(in_a_cascade()).await;
    scene.publish("a1@w").await;
    scene.flock.cancel("w").await.unwrap();
    sleep(2 * HOUR).await;
    assert!(scene.fired("g").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn tenants_do_not_answer_for_each_other() {
    let scene = Scene::new(agents!(G(consumes(A, maybe(B), join(by = k), deadline = "1h"), per_tenant))).await;
    for tenant in ["acme", "zeta"] {
        scene.flock.publish(a(0)).id(tenant).visibility(Visibility::tenant(tenant)).await.unwrap();
    }
    scene.flock.publish(b(0)).id("b").visibility(Visibility::tenant("zeta")).await.unwrap();
    sleep(2 * HOUR).await;
    assert_eq!(scene.fired("g").await, ["zeta b", "acme"]);
}
