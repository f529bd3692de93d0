//! `first(T)`.

use flock::prelude::*;
use tokio::time::{Instant, sleep};

use super::{HOUR, ended, expired, state};
use crate::scene::*;

#[agent(consumes(A), publishes(B))]
pub(super) async fn quick(a: &A) -> B {
    sleep_ms(10 * u64::from(a.k + 1)).await;
    B { k: a.k, v: 1 }
}

#[agent(consumes(A), publishes(B), max_concurrency = 1)]
pub(super) async fn slow(a: &A) -> B {
    sleep(HOUR).await;
    B { k: a.k, v: 2 }
}

#[agent(consumes(A, first(B)), publishes(C))]
pub(super) async fn judge(a: &A, b: &B) -> C {
    assert_eq!(a.k, b.k);
    C { k: b.k, v: b.v }
}

#[tokio::test(start_paused = true)]
async fn the_losers_stop_whether_they_execute_or_are_queued() {
    let (scene, start) = (Scene::new(Flock::builder().agent(slow).agent(quick).agent(judge)).await, Instant::now());
    scene.publish("a1@w1:5 a2@w2:0").await;
    let report = scene.idle().await;
    assert!(start.elapsed() < HOUR && report.waiting().is_empty() && report.expired().is_empty(), "{report}");
    assert_eq!(ended(&scene.flock).await, ["quick", "judge", "quick", "judge"]);
    assert_eq!(state(&scene.flock, "w1").await, CascadeState::Completed);
    let explanation = scene.flock.explain("slow", "a1").await.unwrap();
    assert_eq!(explanation.to_string(), "slow was stopped on this A, because judge had its `first(..)`");
}

#[tokio::test(start_paused = true)]
async fn each_item_of_a_fan_out_has_its_own_race() {
    #[agent(consumes(D), publishes(A, fan_out = 2))]
    async fn split(_: &D) -> Vec<A> {
        // The quick agent needs more than two hours for the second.
        [0, 1_000_000].map(|k| A { k, v: 0 }).into()
    }
    let scene = Scene::new(Flock::builder().agent(split).agent(slow).agent(quick).agent(judge)).await;
    scene.publish("d1@w").await;
    scene.idle().await;
    assert_eq!(ended(&scene.flock).await, ["split", "quick", "judge", "slow", "judge"]);
}

#[tokio::test(start_paused = true)]
async fn a_whole_chain_stops_with_the_inputs_that_it_holds() {
    #[agent(consumes(A), publishes(D))]
    async fn quoter(_: &A) -> D {
        std::future::pending().await
    }
    let scene = Scene::new(agents!(Second(consumes(A, D), publishes(B))).agent(quoter).agent(quick).agent(judge)).await;
    scene.publish("a1@w").await;
    assert!(scene.idle().await.waiting().is_empty());
    assert_eq!(state(&scene.flock, "w").await, CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn racers_beside_the_required_input_stop_too() {
    let builder = agents!(Side(consumes(A), publishes(D)) G(consumes(D, first(B))));
    let scene = Scene::new(builder.agent(slow).agent(quick)).await;
    scene.publish("a1@w").await;
    scene.idle().await;
    assert_eq!(ended(&scene.flock).await, ["side", "quick", "g"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_another_agent_needs_goes_on_and_its_output_does_not_wait() {
    let scene = Scene::new(agents!(Archive(consumes(B))).agent(slow).agent(quick).agent(judge)).await;
    scene.publish("a1@w").await;
    let report = scene.idle().await;
    assert!(report.waiting().is_empty() && report.expired().is_empty(), "{report}");
    assert_eq!((scene.fired("archive").await.len(), state(&scene.flock, "w").await), (2, CascadeState::Completed));
    let loser = scene.flock.get_by_type::<B>().await.unwrap().remove(1);
    let explanation = scene.flock.explain("judge", loser.id()).await.unwrap();
    assert_eq!(explanation.to_string(), "judge let this B go, because another came first");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_makes_an_output_of_the_workflow_goes_on() {
    #[workflow(inputs(A), agents(slow, quick, judge), outputs(B, C))]
    struct Both;
    let flock = Both::builder().build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(ended(&flock).await, ["quick", "judge", "slow"]);
}

#[tokio::test(start_paused = true)]
async fn what_follows_pairs_with_the_winner_alone() {
    let scene = Scene::new(agents!(Check(consumes(C, B))).agent(slow).agent(quick).agent(judge)).await;
    scene.publish("a1@w").await;
    let winner = scene.flock.wait("w").await.map(|_| scene.flock.get_by_type::<B>()).unwrap().await.unwrap().remove(0);
    assert!(winner.v == 1 && scene.fired("check").await[0].ends_with(&winner.id().to_string()));
}

#[tokio::test]
async fn without_a_winner_the_gate_says_what_it_lacks() {
    let scene = Scene::new(agents!(P(consumes(A, where = |a| a.k > 0), publishes(B))).agent(judge)).await;
    scene.publish("a1@w").await;
    assert_eq!(sentences(scene.idle().await.waiting()), ["judge holds A and lacks B"]);
}

#[tokio::test]
async fn the_first_publish_wins_and_the_others_are_reported() {
    let scene = Scene::new(agents!(G(consumes(A, first(B))))).await;
    scene.publish("a1@w b1@w b2@w").await;
    assert_eq!(expired(&scene.idle().await), ["b2 Late"]);
    scene.publish("b3@w").await;
    assert_eq!(expired(&scene.idle().await), ["b3 Late"]);
    assert_eq!(
        (scene.fired("g").await, state(&scene.flock, "w").await),
        (vec!["a1 b1".into()], CascadeState::Completed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_loser_that_waits_for_a_person_leaves_the_inbox() {
    #[agent(consumes(A), publishes(B), asks(D -> B))]
    async fn asker(_: &A, ctx: Ctx) -> flock::Result<B> {
        ctx.ask(D { k: 0, v: 0 }).await
    }
    let scene = Scene::new(Flock::builder().agent(asker).agent(slow).agent(judge)).await;
    scene.publish("a1@w").await;
    sleep(HOUR / 2).await;
    assert_eq!(scene.flock.inbox().await.unwrap().len(), 1);
    scene.flock.wait("w").await.unwrap();
    assert_eq!(
        (scene.flock.inbox().await.unwrap().len(), state(&scene.flock, "w").await),
        (0, CascadeState::Completed)
    );
}
