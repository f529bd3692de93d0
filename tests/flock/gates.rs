//! Which inputs each kind of gate fires on.

use flock::ExpiryReason;
use flock::prelude::*;

use crate::scene::*;

const NEVER: [&str; 0] = [];

#[tokio::test]
async fn a_diamond_joins_its_branches() {
    let scene =
        Scene::new(agents!(L(consumes(A), publishes(B)) R(consumes(A), publishes(C)) G(consumes(B, C), publishes(D))))
            .await;
    scene.publish("a1@w1").await;
    assert_eq!(scene.fired("l").await, ["a1"]);
    assert_eq!(scene.fired("r").await, ["a1"]);
    assert_eq!(scene.fired("g").await, ["l#1.B1 r#1.C1"]);
}

#[tokio::test]
async fn inputs_come_in_declared_order_whatever_their_arrival() {
    let scene = Scene::new(agents!(G(consumes(A, B)))).await;
    for word in ["b1@w1", "a1@w1", "a2@w1", "b2@w1"] {
        scene.publish(word).await;
        scene.idle().await;
    }
    assert_eq!(scene.fired("g").await, ["a1 b1", "a2 b2"]);
}

#[tokio::test]
async fn cascades_do_not_mix() {
    let scene = Scene::new(agents!(G(consumes(A, B), publishes(C)))).await;
    scene.publish("a1@w1 b2@w2 a2@w2 b1@w1").await;
    assert_eq!(scene.fired("g").await, ["a2 b2", "a1 b1"]);
}

#[tokio::test]
async fn surplus_waits_for_the_next_firing() {
    let scene = Scene::new(agents!(G(consumes(A, B)))).await;
    scene.publish("a1@w1 a2@w1 a3@w1 b1@w1 b2@w1 b3@w1").await;
    assert_eq!(scene.fired("g").await, ["a1 b1", "a2 b2", "a3 b3"]);
}

#[tokio::test]
async fn a_count_fires_on_every_third() {
    let scene = Scene::new(agents!(G(consumes(A, A, A)))).await;
    scene.publish("a1@w1 a2@w1 a3@w1 a4@w1 a5@w1 a6@w1 a7@w1").await;
    assert_eq!(scene.fired("g").await, ["a1 a2 a3", "a4 a5 a6"]);
    assert_eq!(sentences(scene.idle().await.waiting()), ["g holds A and lacks 2 A"]);
}

#[tokio::test]
async fn several_gates_fire_independently() {
    let scene = Scene::new(agents!(X(consumes(A, B), consumes(C)) Y(consumes(A), consumes(B)))).await;
    scene.publish("a1@w1 c1@w1 b1@w1").await;
    assert_eq!(scene.fired("x").await, ["c1", "a1 b1"]);
    assert_eq!(scene.fired("y").await, ["a1", "b1"]);
}

#[tokio::test]
async fn overlapping_gates_fire_once() {
    let scene = Scene::new(agents!(X(consumes(A, where = |a| a.v > 0), consumes(A, where = |a| a.v > 5)))).await;
    for (word, v) in [("a1@w1", 9), ("a2@w1", 1), ("a3@w1", 0)] {
        scene.put(word, a(v)).await;
    }
    assert_eq!(scene.fired("x").await, ["a1", "a2"]);
}

#[tokio::test]
async fn the_order_of_gates_changes_nothing() {
    let scene = Scene::new(agents!(X(consumes(A), consumes(A, B)) Y(consumes(A, B), consumes(A)))).await;
    scene.publish("a1@w1 b1@w1").await;
    assert_eq!(scene.fired("x").await, ["a1", "a1 b1"]);
    assert_eq!(scene.fired("y").await, ["a1", "a1 b1"]);
}

#[tokio::test]
async fn a_predicate_that_panics_fails_only_its_own_artifact() {
    let scene = Scene::new(agents!(X(consumes(A, where = |a| { assert_ne!(a.v, 2); true })))).await;
    for (word, v) in [("a1@w1", 1), ("a2@w1", 2), ("a3@w1", 3)] {
        scene.put(word, a(v)).await;
    }
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let [failure] = failed.report().failures() else { panic!("{failed}") };
    assert_eq!((failure.kind(), failure.inputs()), (flock::FailureKind::Predicate, &["a2".into()][..]));
    assert_eq!(scene.fired("x").await, ["a1", "a3"]);
}

#[tokio::test]
async fn a_typed_predicate_filters_only_its_type() {
    let scene = Scene::new(agents!(G(consumes(A, B, where = |b: &B| b.k > 0, where = |b: &B| b.k < 9)))).await;
    scene.publish("a1@w1 b1@w1:0 b2@w1:9 b3@w1:5").await;
    assert_eq!(scene.fired("g").await, ["a1 b3"]);
}

#[tokio::test]
async fn from_and_tags_choose_among_producers() {
    let scene = Scene::new(agents!(
        P(consumes(A), publishes(B, tags("red")))
        Q(consumes(A), publishes(B))
        FromQ(consumes(B, from(q)))
        Outside(consumes(B, from(external)))
        Tagged(consumes(B, tags("red", "blue")))
    ))
    .await;
    scene.publish("a1").await;
    scene.idle().await;
    scene.flock.publish(b(0)).id("b1").tags(["blue", "green"]).await.unwrap();
    assert_eq!(scene.fired("from_q").await, ["q#1.B1"]);
    assert_eq!(scene.fired("outside").await, ["b1"]);
    assert_eq!(scene.fired("tagged").await, ["p#1.B1", "b1"]);
}

#[tokio::test]
async fn a_join_pairs_equal_keys_across_cascades() {
    let scene = Scene::new(agents!(J(consumes(A, B, join(by = k, within = "60s")), publishes(C)))).await;
    scene.publish("a1@w1:1 a2@w2:2 b2@w3:2 b1@w1:1 a3@w4:3").await;
    assert_eq!(scene.fired("j").await, ["a2 b2", "a1 b1"]);
    let joined = &scene.flock.get_by_type::<C>().await.unwrap()[0];
    assert_eq!((joined.correlation_id(), joined.parents()), (&"w2".into(), &["a2".into(), "b2".into()][..]));
}

#[tokio::test(start_paused = true)]
async fn a_join_half_expires_and_is_reported_once() {
    let scene = Scene::new(agents!(J(consumes(A, B, join(by = |x| x.k, within = "300ms"))))).await;
    scene.publish("a1@w1:1").await;
    sleep_ms(600).await;
    scene.publish("b1@w1:1 a2@w1:1").await;
    let report = scene.idle().await;
    assert_eq!(sentences(report.expired()), ["j let A a1 expire: no partner came inside the join's window"]);
    assert_eq!(report.expired()[0].reason(), ExpiryReason::JoinWindow);
    assert!(scene.idle().await.expired().is_empty());
    assert_eq!(scene.fired("j").await, ["a2 b1"]);
}

#[tokio::test]
async fn a_count_window_counts_only_what_its_gate_accepted() {
    let scene = Scene::new(agents!(J(consumes(A, B, join(by = k, within = 2))))).await;
    scene.publish("a1@w1:1 c1@w1 c2@w1 c3@w1 a2@w1:2 b1@w1:1 a3@w1:3 b2@w1:2").await;
    assert_eq!(scene.idle().await.expired()[0].artifact(), "a2");
    assert_eq!(scene.fired("j").await, ["a1 b1"]);
}

#[tokio::test]
async fn each_gate_has_its_own_count_window() {
    #[agent(consumes(A, B, join(by = k, within = 2)))]
    struct J;
    let scene = Scene::new(Flock::builder().agent(J.named("j1")).agent(J.named("j2")).agent(J.named("j3"))).await;
    scene.publish("a1@w1:1 b1@w1:1").await;
    for name in ["j1", "j2", "j3"] {
        assert_eq!(scene.fired(name).await, ["a1 b1"]);
    }
}

#[tokio::test]
async fn a_batch_fills_across_cascades_and_idle_leaves_it_alone() {
    let scene = Scene::new(agents!(X(consumes(A, batch(size = 3)), publishes(B)))).await;
    scene.publish("a1@w1 a2@w2 a3@w3 a4@w4").await;
    assert_eq!(sentences(scene.idle().await.waiting()), ["x holds A in a batch that has 1 of 3"]);
    scene.publish("a5@w5").await;
    scene.idle().await;
    scene.publish("a6@w6").await;
    assert_eq!(scene.fired("x").await, ["a1 a2 a3", "a4 a5 a6"]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_timeout_stays_armed_after_idle() {
    let scene = Scene::new(agents!(X(consumes(A, batch(size = 5, timeout = "300ms"))))).await;
    scene.publish("a1@w1 a2@w1").await;
    assert_eq!(scene.fired("x").await, NEVER);
    sleep_ms(700).await;
    assert_eq!(scene.flock.status("w1").await.unwrap().state(), CascadeState::Completed);
    scene.publish("a3@w1").await;
    sleep_ms(700).await;
    assert_eq!(scene.fired("x").await, ["a1 a2", "a3"]);
}

#[tokio::test]
async fn a_batch_of_several_types_holds_whole_groups() {
    let scene = Scene::new(agents!(X(consumes(A, B, batch(size = 2))))).await;
    scene.publish("a1@w1 a2@w2 a3@w3 b2@w2 b1@w1").await;
    assert_eq!(scene.fired("x").await, ["a2 a1 b2 b1"]);
}

#[tokio::test]
async fn a_fan_out_of_several_types_triggers_once_an_item() {
    let scene =
        Scene::new(agents!(F(consumes(A), publishes(B, C, fan_out = 2)) X(consumes(B)) Y(consumes(B, C)))).await;
    scene.publish("a1@w1").await;
    assert_eq!(scene.fired("x").await, ["f#1.B1", "f#1.B2"]);
    assert_eq!(scene.fired("y").await, ["f#1.B1 f#1.C1", "f#1.B2 f#1.C2"]);
}

#[tokio::test]
async fn an_agent_triggers_on_its_own_output_only_if_it_says_so() {
    let scene = Scene::new(agents!(
        Guarded(consumes(A), publishes(A))
        Again(consumes(B, where = |b| b.v < 3), publishes(B), prevent_self_trigger = false)
    ))
    .await;
    scene.publish("a1@w1 b1@w1").await;
    assert_eq!(scene.fired("guarded").await, ["a1"]);
    assert_eq!(scene.fired("again").await, ["b1", "again#1.B1", "again#2.B1"]);
}

#[tokio::test]
async fn bulk_work_never_trips_the_breaker() {
    let scene = Scene::new(agents!(X(consumes(A)) Y(consumes(A, batch(size = 4)))).max_agent_iterations(3)).await;
    scene.publish("a1@w1 a2@w1 a3@w1 a4@w1 a5@w2").await;
    scene.idle().await;
    scene.publish("a6@w3").await;
    assert_eq!(scene.fired("x").await, ["a1", "a2", "a3", "a4", "a5", "a6"]);
    assert_eq!(scene.fired("y").await, ["a1 a2 a3 a4"]);
}

#[tokio::test]
async fn publishing_an_id_again_changes_nothing() {
    let scene = Scene::new(agents!(X(consumes(A)) G(consumes(A, A)))).await;
    scene.publish("a1@w1").await;
    scene.idle().await;
    let again = scene.flock.publish(a(9)).id("a1").correlation_id("w9").await.unwrap();
    assert_eq!((again.v, again.correlation_id()), (0, &"w1".into()));
    scene.publish("a2@w1").await;
    assert_eq!(scene.fired("x").await, ["a1", "a2"]);
    assert_eq!(scene.fired("g").await, ["a1 a2"]);
    let other_type = scene.flock.publish(b(0)).id("a1").await.unwrap_err();
    assert_eq!(other_type.to_string(), "the id `a1` belongs to a A, and cannot be a B too");
}

#[tokio::test]
async fn plain_publishes_pair_where_no_agent_publishes_the_types() {
    let scene = Scene::new(agents!(G(consumes(A, A, A)))).await;
    scene.publish("a1 a2@w1 a3 a4").await;
    assert_eq!(scene.fired("g").await, ["a1 a3 a4"]);
}

#[tokio::test]
async fn a_plain_publish_also_pairs_with_one_that_names_its_cascade() {
    let scene = Scene::new(agents!(G(consumes(A, B)))).await;
    scene.publish("a1").await;
    let second = scene.flock.publish(a(0)).id("a2").await.unwrap();
    scene.flock.publish(b(0)).id("b2").correlation_id(second.correlation_id()).await.unwrap();
    scene.publish("b1").await;
    assert_eq!(scene.fired("g").await, ["a2 b2", "a1 b1"]);
}

#[tokio::test]
async fn what_derives_from_two_plain_publishes_never_meets_and_the_report_says_why() {
    let scene =
        Scene::new(agents!(L(consumes(A), publishes(C)) G(consumes(C, B)) Global(consumes(C, B, scope = global))))
            .await;
    scene.publish("a1 b1").await;
    assert_eq!(scene.fired("g").await, NEVER);
    assert_eq!(scene.fired("global").await, ["l#1.C1 b1"]);
    let waiting = sentences(scene.idle().await.waiting());
    assert_eq!(waiting.len(), 2);
    for advice in ["g holds B and lacks C, which waits in another cascade", "correlation_id", "join", "scope = global"]
    {
        assert!(waiting[0].contains(advice), "{waiting:?}");
    }
}
