//! `maybe(T)` of an agent's output.

use flock::Definition;
use flock::prelude::*;

use super::state;
use crate::scene::*;

/// Refuses the key 0, makes nothing of 1, and fails on 2 in its first two attempts and on 3 in all.
#[agent(consumes(A, where = |a| a.k > 0), publishes(B), retries = 2)]
async fn auditor(a: &A, ctx: Ctx) -> Result<Option<B>, &'static str> {
    sleep_ms(50).await;
    match a.k {
        1 => Ok(None),
        2 if ctx.attempt() < 3 => Err("not yet"),
        3 => Err("never"),
        k => Ok(Some(B { k, v: 0 })),
    }
}

/// Its `v` is 1 with a B, 2 if the B is missing through a failure, and otherwise 0.
#[agent(consumes(A, maybe(B)), publishes(C))]
async fn clerk(a: &A, b: Option<&B>, ctx: Ctx) -> flock::Result<C> {
    Ok(C { k: a.k, v: u32::from(b.is_some()) + 2 * ctx.missing().await?.len() as u32 })
}

async fn results(flock: &Flock) -> Vec<(u32, u32)> {
    _ = flock.run_until_idle().await;
    let mut results: Vec<_> = flock.get_by_type::<C>().await.unwrap().iter().map(|c| (c.k, c.v)).collect();
    results.sort_unstable();
    results
}

#[tokio::test(start_paused = true)]
async fn it_fires_with_what_comes_and_without_what_cannot() {
    let scene = Scene::new(Flock::builder().agent(auditor).agent(clerk)).await;
    scene.publish("a0@w0:0 a1@w1:1 a2@w2:2 a3@w3:3 a4@w4:4").await;
    let waiting = scene.flock.status("w4").await.unwrap().waiting().to_vec();
    assert_eq!(sentences(&waiting), ["clerk holds A and waits for upstream work that may bring B"]);
    assert_eq!(results(&scene.flock).await, [(0, 0), (1, 0), (2, 1), (3, 2), (4, 1)]);
    for cascade in ["w0", "w1", "w2", "w4"] {
        assert_eq!(state(&scene.flock, cascade).await, CascadeState::Completed);
    }
    assert_eq!(state(&scene.flock, "w3").await, CascadeState::Failed);
}

#[tokio::test(start_paused = true)]
async fn what_a_retry_brings_after_the_firing_is_reported_as_late() {
    #[agent(consumes(A), publishes(B))]
    async fn flaky(_: &A, tries: State<std::sync::atomic::AtomicU32>) -> Result<B, &'static str> {
        if tries.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0 { Err("down") } else { Ok(b(0)) }
    }
    let builder = Flock::builder().agent(flaky).agent(clerk).state(std::sync::atomic::AtomicU32::new(0));
    let scene = Scene::new(builder).await;
    scene.publish("a1@w").await;
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    scene.flock.retry(&failed.report().failures()[0]).await.unwrap();
    let report = scene.idle().await;
    assert!(report.expired()[0].to_string().ends_with("expire: no firing was left to take it"), "{report}");
    assert_eq!((results(&scene.flock).await, state(&scene.flock, "w").await), (vec![(0, 2)], CascadeState::Completed));
}

#[tokio::test(start_paused = true)]
async fn each_item_of_a_fan_out_waits_for_its_own_alone() {
    #[agent(consumes(D), publishes(A, fan_out = 4))]
    async fn split(_: &D) -> Vec<A> {
        [4, 0, 5, 1].map(|k| A { k, v: 0 }).into()
    }
    let scene = Scene::new(Flock::builder().agent(split).agent(auditor).agent(clerk)).await;
    scene.publish("d1@w").await;
    sleep_ms(10).await;
    assert_eq!(scene.flock.get_by_type::<C>().await.unwrap().len(), 1);
    assert_eq!(results(&scene.flock).await, [(0, 0), (1, 0), (4, 1), (5, 1)]);
}

#[tokio::test]
async fn an_output_from_above_a_fan_out_serves_every_item() {
    let agents =
        agents!(F(consumes(A), publishes(C, fan_out = 2)) P(consumes(A), publishes(B)) G(consumes(C, maybe(B))));
    let scene = Scene::new(agents).await;
    scene.publish("a1@w").await;
    assert_eq!(scene.fired("g").await, ["f#1.C1 p#1.B1", "f#1.C2 p#1.B1"]);
    assert_eq!(state(&scene.flock, "w").await, CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn each_round_of_a_loop_gets_its_own() {
    // Both gates of the loop lead to each other's `maybe`, but only in the next round.
    let builder = agents! {
        Left(consumes(A, maybe(B)), publishes(C))
        Right(consumes(A, maybe(B)), publishes(D))
        Next(consumes(C, D, where = |c: &C| c.v < 5), publishes(A))
        Odd(consumes(A, where = |a| a.v == 2), publishes(B))
    };
    let scene = Scene::new(builder).await;
    scene.publish("a1@w").await;
    assert_eq!(scene.fired("left").await, ["a1", "next#1.A1 odd#1.B1", "next#2.A1"]);
    assert_eq!(scene.fired("right").await, scene.fired("left").await);
}

#[tokio::test]
async fn an_output_from_before_a_loop_serves_every_round_and_does_not_fool_the_breaker() {
    let builder = agents! {
        Start(consumes(D), publishes(A, B))
        Step(consumes(A, maybe(B)), publishes(C))
        Again(consumes(C), publishes(A))
    };
    let scene = Scene::new(builder.max_agent_iterations(3)).await;
    scene.publish("d1@w").await;
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    assert_eq!(failed.report().failures()[0].kind(), flock::FailureKind::Breaker);
    assert!(scene.fired("step").await.iter().all(|inputs| inputs.ends_with("start#1.B1")));
}

#[tokio::test]
async fn it_waits_for_a_person_upstream() {
    let scene = Scene::new(agents!(Sign(consumes(A, D), publishes(B)) G(consumes(A, maybe(B))))).await;
    scene.publish("a1@w").await;
    let waiting = sentences(scene.idle().await.waiting());
    assert!(waiting.contains(&"g holds A and waits for sign, which lacks a publish and may then bring B".to_owned()));
    scene.publish("d1@w").await;
    assert_eq!(scene.fired("g").await, ["a1 sign#1.B1"]);
}

#[tokio::test]
async fn what_the_agent_may_not_see_counts_as_absent_and_is_reported() {
    #[agent(consumes(A), publishes(B))]
    async fn snoop(_: &A, ctx: Ctx) -> flock::Result<B> {
        ctx.query(flock::store::Query::new().of::<D>()).await.map(|_| b(0))
    }
    let scene = Scene::new(Flock::builder().agent(snoop).agent(clerk)).await;
    scene.flock.publish(D { k: 0, v: 0 }).visibility(Visibility::private(["snoop"])).await.unwrap();
    scene.publish("a1@w").await;
    assert_eq!(scene.idle().await.withheld()[0].type_name(), "B");
    assert_eq!(results(&scene.flock).await, [(0, 0)]);
}

#[tokio::test]
async fn an_all_gate_waits_for_a_maybe_gate_and_may_stand_beside_one() {
    let builder = agents! {
        Never(consumes(A, where = |a| a.k > 0), publishes(B))
        Middle(consumes(A, maybe(B)), publishes(C, fan_out = 2))
        End(consumes(A, all(C), maybe(B)))
    };
    let scene = Scene::new(builder).await;
    scene.publish("a1@w1:0").await;
    scene.idle().await;
    scene.publish("a2@w2:1").await;
    assert_eq!(scene.fired("end").await, ["a1 middle#1.C1 middle#1.C2", "a2 middle#2.C1 middle#2.C2 never#1.B1"]);
}

#[tokio::test]
async fn invoke_takes_an_option() {
    let flock = Flock::builder().agent(auditor).agent(clerk).build().await.unwrap();
    assert_eq!(flock.invoke(clerk, (a(0), None)).await.unwrap().v, 0);
    assert_eq!(flock.invoke(clerk, (a(0), Some(b(0)))).await.unwrap().v, 1);
}

#[tokio::test]
async fn the_builder_refuses_a_maybe_that_nothing_limits() {
    let error = Flock::builder().agent(clerk).build().await.unwrap_err().to_string();
    assert!(error.contains("`B` comes from outside") && error.contains("deadline = \"2d\""), "{error}");
}

const DEFINITION: &str = r#"
    [types]
    Order = "id: int"
    Audit = "id: int"
    Rate = "id: int"
    [agents.auditor]
    consumes = "Order"
    publishes = ["Audit", "Rate"]
    [agents.clerk]
    consumes = [{ types = "Order", maybe = "Audit", deadline = "2h" }, { types = "Order", first = "Rate" }]
"#;

#[tokio::test]
async fn a_definition_declares_the_same_and_the_graph_shows_it() {
    let load = |text: &str| Definition::from_toml(text).and_then(|it| it.builder(&flock::Registry::new()));
    let flock = load(DEFINITION).unwrap().engine(flock::testing::Invented::new(0)).build().await.unwrap();
    let graph = flock.graph().to_mermaid();
    assert!(graph.contains("maybe, within 2h") && graph.contains("the first"), "{graph}");
    for (right, wrong, problem) in [
        ("maybe = \"Audit\", ", "", "`deadline` is about `maybe`"),
        ("deadline = \"2h\"", "join = { by = \"id\" }", "add `deadline"),
        ("deadline = \"2h\"", "batch = { size = 2 }", "this mixes requests"),
        ("deadline = \"2h\"", "deadline = \"2h\", join = { by = \"id\", within = 3 }", "this is a time"),
        ("maybe = \"Audit\"", "maybe = \"Order\"", "names this type already"),
        ("first = \"Rate\"", "first = [\"Rate\", \"Audit\"]", "a gate has one `first`"),
        ("first = \"Rate\"", "first = \"Rate\", all = \"Audit\"", "`first` stands only beside"),
    ] {
        let error = load(&DEFINITION.replace(right, wrong)).map(drop).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
