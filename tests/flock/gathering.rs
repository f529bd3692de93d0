//! Fan-outs: siblings pair, and `all` gathers.

use std::time::Duration;

use flock::prelude::*;

use crate::scene::*;

/// Fans out `v` items, numbered in `k`.
#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn spread(brief: &A) -> Vec<B> {
    (0..brief.v).map(|k| B { k, v: brief.k }).collect()
}

/// Later items finish first, and one whose `k` is its non-zero `v` fails.
#[agent(consumes(B), publishes(C))]
async fn backwards(item: &B) -> Result<C, &'static str> {
    sleep_ms(1000 - u64::from(item.k)).await;
    if item.v != 0 && item.k == item.v { Err("unlucky") } else { Ok(C { k: item.k, v: 0 }) }
}

#[flock_type]
struct Total(Vec<u32>);

#[agent(consumes(A, all(C)), publishes(Total))]
async fn gather(_brief: &A, items: Vec<C>) -> Total {
    Total(items.iter().map(|item| item.k).collect())
}

async fn totals(flock: &Flock) -> Vec<Vec<u32>> {
    flock.get_by_type::<Total>().await.unwrap().iter().map(|total| total.0.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn siblings_pair_although_they_finish_in_opposite_orders() {
    #[agent(consumes(B), publishes(D))]
    async fn forwards(item: &B) -> D {
        D { k: item.k, v: 0 }
    }
    #[agent(consumes(C, D), publishes(Total))]
    async fn meet(c: &C, d: &D) -> Total {
        Total(vec![c.k, d.k])
    }
    let flock = Flock::builder().agent(spread).agent(backwards).agent(forwards).agent(meet).build().await.unwrap();
    flock.publish(a(50)).await.unwrap();
    flock.publish_many((100..150).map(|k| B { k, v: 0 })).correlation_id("outside").await.unwrap();
    assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
    let pairs = totals(&flock).await;
    assert_eq!(pairs.len(), 100);
    assert!(pairs.iter().all(|pair| pair[0] == pair[1]));
}

#[tokio::test(start_paused = true)]
async fn all_gathers_each_briefs_own_items_and_possibly_none() {
    let flock = Flock::builder().agent(spread).agent(backwards).agent(gather).build().await.unwrap();
    flock.publish_many([a(3), a(0), a(1)]).correlation_id("one").await.unwrap();
    assert!(flock.run_until_idle().await.unwrap().waiting().is_empty());
    let mut totals = totals(&flock).await;
    totals.sort();
    assert_eq!(totals, [vec![], vec![0], vec![0, 1, 2]]);
    assert_eq!(flock.status("one").await.unwrap().state(), CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn after_an_upstream_failure_only_a_partial_gate_fires() {
    #[agent(consumes(A, all(C, partial)), publishes(Total))]
    async fn lenient(_brief: &A, items: Vec<C>) -> Total {
        Total(items.iter().map(|item| item.k).collect())
    }
    let flock = Flock::builder().agent(spread).agent(backwards).agent(gather).agent(lenient).build().await.unwrap();
    flock.publish(A { k: 1, v: 3 }).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(totals(&flock).await, [[0, 2]]);
    let waiting = sentences(failed.report().waiting());
    assert!(
        waiting[0].starts_with("gather holds A, 2 C and will not fire, because backwards failed upstream"),
        "{waiting:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn all_waits_for_retries_and_embargoes() {
    #[agent(consumes(A), publishes(C, visibility = After("1h", then = Public)), retries = 1)]
    async fn shy(_brief: &A, ctx: Ctx) -> Result<C, &'static str> {
        if ctx.attempt() == 1 { Err("not yet") } else { Ok(C { k: 7, v: 0 }) }
    }
    let flock = Flock::builder().agent(shy).agent(gather).build().await.unwrap();
    flock.publish(a(0)).correlation_id("w").await.unwrap();
    assert_eq!(flock.run_until_idle().await.unwrap().waiting().len(), 2);
    assert!(totals(&flock).await.is_empty());
    let start = tokio::time::Instant::now();
    flock.wait("w").await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(3600));
    assert_eq!(totals(&flock).await, [[7]]);
}

#[tokio::test]
async fn a_late_item_is_reported() {
    let flock = Flock::builder().agent(gather).build().await.unwrap();
    flock.publish(a(0)).correlation_id("w").await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.publish(C { k: 1, v: 0 }).correlation_id("w").await.unwrap();
    let waiting = sentences(flock.run_until_idle().await.unwrap().waiting());
    assert_eq!(waiting, ["gather holds C and lacks A; if the gate has fired already, this came too late for it"]);
}

#[tokio::test]
async fn nested_gathers_fire_from_the_inside_out() {
    let scene = Scene::new(agents!(
        Outer(consumes(A), publishes(B, fan_out = 2))
        Inner(consumes(B), publishes(C, fan_out = 2))
        Part(consumes(B, all(C)), publishes(D))
        Last(consumes(A, all(D)))
    ))
    .await;
    scene.publish("a1").await;
    assert_eq!(scene.fired("part").await, ["outer#1.B1 inner#1.C1 inner#1.C2", "outer#1.B2 inner#2.C1 inner#2.C2"]);
    assert_eq!(scene.fired("last").await, ["a1 part#1.D1 part#2.D1"]);
}

#[tokio::test]
async fn a_fan_out_is_counted_before_its_filter_and_keeps_its_items_aligned() {
    #[agent(consumes(A), publishes(B, fan_out = 3, where = |b| b.k != 0), publishes(C, fan_out = 3))]
    async fn both(brief: &A) -> (Vec<B>, Vec<C>) {
        ((0..brief.v).map(|k| B { k, v: 0 }).collect(), (0..3).map(|k| C { k, v: 0 }).collect())
    }
    #[agent(consumes(B, C), publishes(Total))]
    async fn meet(b: &B, c: &C) -> Total {
        Total(vec![b.k, c.k])
    }
    let flock = Flock::builder().agent(both).agent(meet).build().await.unwrap();
    flock.publish_many([a(3), a(2)]).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(failed.to_string(), "both failed: it made 2 of B, and must make exactly 3");
    assert_eq!(totals(&flock).await, [[1, 1], [2, 2]]);
    assert_eq!(flock.get_by_type::<C>().await.unwrap().len(), 3, "a failed run lands none of its outputs");
}
