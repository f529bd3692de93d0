//! Retention of waiting inputs: an agent runs on what it would have had without it, or the report says why not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{ExpiryReason, FlockBuilder, Report, Retention};

use super::seeds;
use crate::scene::*;
use crate::temporal::Place;

#[agent(consumes(A), publishes(B, fan_out = 3))]
struct Split;

#[agent(consumes(C, all(B)))]
struct Sum;

fn sums() -> FlockBuilder {
    Flock::builder().agent(Split).agent(Sum).retention(Retention::at_most(100).waiting(5))
}

fn expiries(report: &Report) -> Vec<(String, ExpiryReason)> {
    report.expired().iter().map(|it| (it.correlation_id().to_string(), it.reason())).collect()
}

/// Publishes one at a time, and gives the last report.
async fn play(scene: &Scene, script: &str) -> Report {
    let mut report = Report::default();
    for word in script.split(' ') {
        scene.publish(word).await;
        report = scene.flock.run_until_idle().await.unwrap_or_else(|failed| failed.report().clone());
    }
    report
}

#[tokio::test]
async fn an_all_that_has_lost_its_items_does_not_fire_and_the_report_says_so() {
    let scene = Scene::new(sums()).await;
    assert_eq!(expiries(&play(&scene, "a1@w1 a2@w2").await), vec![("w1".into(), ExpiryReason::Retention); 3]);
    assert_eq!(
        play(&scene, "c1@w1").await.to_string().lines().last(),
        Some("sum let C c1 expire: retention has dropped part of what its `all(..)` needs")
    );
    play(&scene, "c2@w2").await;
    assert_eq!(scene.fired("sum").await, ["c2 split#2.B1 split#2.B2 split#2.B3"]);
}

#[tokio::test]
async fn a_partial_all_takes_a_loss_as_it_takes_a_failure() {
    let builder = agents!(Sum(consumes(C, all(B, partial)))).agent(Split).retention(Retention::at_most(5));
    let scene = Scene::new(builder).await;
    play(&scene, "a1@w1 a2@w2 c1@w1").await;
    assert_eq!(scene.fired("sum").await, ["c1"]);
}

#[tokio::test]
async fn what_an_all_keeps_for_further_groups_counts_as_lost_too() {
    let builder = agents!(Hold(consumes(D, D))).agent(Split).agent(Sum).retention(Retention::at_most(100).waiting(4));
    let scene = Scene::new(builder).await;
    let report = play(&scene, "d1@w1 a1@w1 c1@w1 d2@w2 a2@w2 c2@w1").await;
    assert_eq!(expiries(&report), [("w1".into(), ExpiryReason::Incomplete)]);
    assert_eq!(scene.fired("sum").await.len(), 1);
}

#[tokio::test]
async fn a_failure_that_retention_forgets_still_keeps_an_all_from_firing() {
    #[agent(consumes(A), publishes(B))]
    async fn refuse(_: &A) -> Result<B, &'static str> {
        Err("no")
    }
    let scene = Scene::new(Flock::builder().agent(refuse).agent(Sum).retention(Retention::at_most(1))).await;
    assert_eq!(expiries(&play(&scene, "a1@w1 a2@w2 c1@w1").await), [("w1".into(), ExpiryReason::Incomplete)]);
    assert!(scene.fired("sum").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_loss_in_one_turn_leaves_the_next_turn_alone() {
    let agents = agents!(Sign(consumes(B, C), publishes(D)) File(consumes(A, all(D))) Draft(consumes(A), publishes(B)));
    let scene = Scene::new(agents.retention(Retention::at_most(100).waiting_for(Duration::from_secs(60)))).await;
    play(&scene, "a1@chat").await;
    sleep_ms(61_000).await;
    assert_eq!(scene.idle().await.expired().len(), 2);
    play(&scene, "a2@chat c2@chat").await;
    assert_eq!(scene.fired("file").await, ["a2 sign#1.D1"]);
}

#[tokio::test(start_paused = true)]
async fn a_loss_outlasts_a_restart_and_goes_when_its_cascade_is_pruned() {
    let store = MemoryBackend::new();
    play(&Scene::new(sums().store(store.clone())).await, "a1@w1 a2@w2").await;
    let scene = Scene::new(sums().store(store)).await;
    assert_eq!(expiries(&play(&scene, "c1@w1").await), [("w1".into(), ExpiryReason::Incomplete)]);

    let next_week = SystemTime::now() + Duration::from_secs(7 * 86_400);
    assert_eq!(scene.flock.prune(next_week).await.unwrap(), 1);
    play(&scene, "b3@w1 c3@w1").await;
    assert_eq!(scene.fired("sum").await, ["c3 b3"]);
}

#[tokio::test(start_paused = true)]
async fn a_loss_lasts_for_as_long_as_the_memory_store_remembers_its_cascade() {
    let scene = Scene::new(Flock::builder().agent(Sum).retention(Retention::at_most(4))).await;
    for order in 0..10_020 {
        scene.flock.publish(b(0)).correlation_id(format!("w{order}")).await.unwrap();
    }
    scene.idle().await;
    assert!(scene.flock.get_in_cascade::<B>("w100").await.unwrap().is_empty());
    assert_eq!(expiries(&play(&scene, "c1@w100").await), [("w100".into(), ExpiryReason::Incomplete)]);

    // Nothing is left of the oldest, so its id begins a new cascade.
    play(&scene, "b2@w0 c2@w0").await;
    assert_eq!(scene.fired("sum").await, ["c2 b2"]);
}

#[tokio::test(start_paused = true)]
async fn the_oldest_go_first_after_a_restart_too() {
    let store = MemoryBackend::new();
    let agents = || agents!(Pair(consumes(A, B))).retention(Retention::at_most(3)).store(store.clone());
    play(&Scene::new(agents()).await, "a1@w1 a2@w2 a3@w3").await;
    let report = play(&Scene::new(agents()).await, "a4@w4").await;
    assert_eq!(expiries(&report), [("w1".into(), ExpiryReason::Retention)]);
}

#[tokio::test]
async fn a_count_goes_whole_a_join_one_by_one_and_a_batch_not_at_all() {
    let agents = agents! {
        Three(consumes(A, A, A))
        Join(consumes(B, C, join(by = k)))
        Bulk(consumes(D, batch(size = 5)))
    };
    let scene = Scene::new(agents.retention(Retention::at_most(100).waiting(2))).await;
    assert!(play(&scene, "d1 d2 d3 d4").await.expired().is_empty());
    assert_eq!(play(&scene, "a1@w1 a2@w1 b1@w2:1").await.expired().len(), 2);
    assert_eq!(play(&scene, "b2@w2:2 b3@w2:3").await.expired().len(), 1);
    play(&scene, "c2:2 d5").await;
    assert_eq!(scene.fired("join").await, ["b2 c2"]);
    assert_eq!(scene.fired("bulk").await, ["d1 d2 d3 d4 d5"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_expires_while_its_cascade_has_a_run_behind_a_batch_or_a_join() {
    #[agent(consumes(B), publishes(C))]
    async fn slow(input: &B) -> C {
        sleep_ms(100_000).await;
        C { k: 0, v: input.v }
    }
    let agents = agents!(Bulk(consumes(A, batch(size = 2)), publishes(B)) Hold(consumes(D, D))).agent(slow);
    let scene = Scene::new(agents.retention(Retention::at_most(100).waiting_for(Duration::from_secs(60)))).await;
    assert!(play(&scene, "d1@w2 a1@w1 a2@w2").await.expired().is_empty());
    sleep_ms(61_000).await;
    assert_eq!(expiries(&scene.idle().await), [("w2".into(), ExpiryReason::Retention)]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn on_temporal_a_loss_outlasts_the_workflow_of_its_cascade() {
    let place = Place::new().await;
    let scene = Scene::new(place.on(sums().retention(Retention::at_most(100).waiting(2))).await).await;
    assert_eq!(expiries(&play(&scene, "a1@w1").await), vec![("w1".into(), ExpiryReason::Retention); 3]);
    assert_eq!(expiries(&play(&scene, "c1@w1").await), [("w1".into(), ExpiryReason::Incomplete)]);
    play(&scene, "b2@w2 c2@w2").await;
    assert_eq!(scene.fired("sum").await, ["c2 b2"]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn on_temporal_a_loss_at_a_gate_of_another_workflow_reaches_the_all() {
    let place = Place::new().await;
    let agents = agents!(Pair(consumes(A, B), publishes(C)) Gather(consumes(A, all(C))));
    let retention = Retention::at_most(100).waiting(2);
    let scene = Scene::new(place.on(agents.retention(retention)).await).await;
    let report = play(&scene, "a1 a2 a3").await;
    let expired = report.expired().iter().map(|it| (it.agent(), it.artifact().to_string(), it.reason()));
    let expected = [("pair", "a1".into(), ExpiryReason::Retention), ("gather", "a1".into(), ExpiryReason::Incomplete)];
    assert_eq!(Vec::from_iter(expired), expected);
    assert!(scene.fired("gather").await.is_empty());
}

#[flock_type]
struct Order(u32);

#[flock_type]
struct Line(u32);

#[flock_type]
struct Price(u32);

#[flock_type]
struct Draft;

#[flock_type]
struct Signature;

#[flock_type]
struct Contract;

#[flock_type]
struct Approval;

#[flock_type]
struct Vote(u32);

#[flock_type]
struct Total(u32);

/// What an agent has computed, and from how much.
#[flock_type]
struct Outcome(String);

#[agent(consumes(Order), publishes(Line, fan_out = 0..))]
async fn lines(order: &Order) -> Vec<Line> {
    (0..order.0 % 6).map(|line| Line(order.0 + line)).collect()
}

#[agent(consumes(Line), publishes(Price))]
async fn price(line: &Line) -> Result<Price, &'static str> {
    if line.0.is_multiple_of(17) { Err("unpriced") } else { Ok(Price(line.0)) }
}

#[agent(consumes(Approval, all(Price)), publishes(Total))]
async fn total(_: &Approval, prices: Vec<Price>) -> Total {
    Total(prices.iter().map(|it| it.0).sum())
}

#[agent(consumes(Vote, Vote, Vote, all(Total)), publishes(Outcome))]
async fn close(votes: [Vote; 3], totals: Vec<Total>) -> Outcome {
    Outcome(format!("{votes:?} on {totals:?}"))
}

#[agent(consumes(Order), publishes(Draft))]
async fn draft(_: &Order) -> Draft {
    Draft
}

#[agent(consumes(Draft, Signature), publishes(Contract))]
async fn sign(_: &Draft, _: &Signature) -> Contract {
    Contract
}

#[agent(consumes(Order, all(Contract)), publishes(Outcome))]
async fn file(_: &Order, contracts: Vec<Contract>) -> Outcome {
    Outcome(format!("{} contracts", contracts.len()))
}

#[agent(consumes(Order, batch(size = 4)), publishes(Outcome))]
async fn ship(orders: Vec<Order>) -> Outcome {
    Outcome(format!("{orders:?}"))
}

/// What came of a script: each output by its cascade and agent, and the reasons for which each cascade lost inputs.
#[derive(Default)]
struct Results {
    outputs: BTreeMap<(String, String), Vec<String>>,
    expired: BTreeMap<String, Vec<ExpiryReason>>,
}

/// Interleaves the publishes of twelve orders. With a backend, the flock restarts now and then.
async fn take_orders(seed: u64, retention: Option<Retention>, backend: Option<MemoryBackend>) -> Results {
    let start = async || {
        let builder = Flock::builder().agent(lines).agent(price).agent(total).agent(close);
        let builder = builder.agent(draft).agent(sign).agent(file).agent(ship);
        let builder = retention.into_iter().fold(builder, FlockBuilder::retention);
        backend.clone().into_iter().fold(builder, FlockBuilder::store).build().await.unwrap()
    };
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut to_publish = BTreeMap::new();
    for order in 0..12 {
        let mut kinds = vec!['a', 's', 'v', 'v', 'v'];
        rng.shuffle(&mut kinds);
        kinds.push('o');
        to_publish.insert(format!("o{order:02}"), kinds);
    }
    let mut flock = start().await;
    let mut results = Results::default();
    while let Some((cascade, kinds)) =
        rng.choice(to_publish.iter_mut().filter(|it| !it.1.is_empty()).take(5).collect::<Vec<_>>())
    {
        let value = rng.u32(1..100);
        match kinds.pop().unwrap() {
            'o' => drop(flock.publish(Order(value)).correlation_id(cascade).await.unwrap()),
            'a' => drop(flock.publish(Approval).correlation_id(cascade).await.unwrap()),
            's' => drop(flock.publish(Signature).correlation_id(cascade).await.unwrap()),
            _ => drop(flock.publish(Vote(value)).correlation_id(cascade).await.unwrap()),
        }
        sleep_ms(rng.u64(1..4) * 1000).await;
        let report = flock.run_until_idle().await.unwrap_or_else(|failed| failed.report().clone());
        for expired in report.expired() {
            results.expired.entry(expired.correlation_id().to_string()).or_default().push(expired.reason());
        }
        if rng.u8(..8) == 0 && backend.is_some() {
            drop(flock);
            flock = start().await;
        }
    }
    for output in flock.query(Query::new().of::<Total>().of::<Outcome>()).await.unwrap() {
        let key = (output.correlation_id().to_string(), output.produced_by().to_owned());
        results.outputs.entry(key).or_default().push(output.to_json().unwrap().to_string());
    }
    results
}

#[tokio::test(start_paused = true)]
async fn properties_of_retention_each_output_is_as_without_it_or_its_loss_is_reported() {
    let mut seen = BTreeSet::new();
    let mut incomplete = 0;
    for seed in seeds(24) {
        let backend = || (seed % 2 == 0).then(MemoryBackend::new);
        let by_age = seed % 3 == 0;
        let retention = match by_age {
            true => Retention::at_most(10_000).waiting_for(Duration::from_millis(10_500 + seed % 10 * 1000)),
            false => Retention::at_most(10_000).waiting(seed as usize % 24),
        };
        let without = take_orders(seed, None, backend()).await;
        let with = take_orders(seed, Some(retention), backend()).await;
        incomplete += with.expired.values().filter(|reasons| reasons.contains(&ExpiryReason::Incomplete)).count();

        // The age of an input holds in a batch too, and its place then goes to another.
        let is_compared = |(_, agent): &&(String, String)| !(by_age && agent == "ship");
        for key in without.outputs.keys().chain(with.outputs.keys()).filter(is_compared) {
            let (cascade, agent) = key;
            match with.outputs.get(key) {
                Some(outputs) => assert_eq!(Some(outputs), without.outputs.get(key), "seed {seed}: {key:?}"),
                None => assert!(with.expired.contains_key(cascade) && agent != "ship", "seed {seed}: {key:?} is lost"),
            }
            seen.insert((agent.clone(), with.outputs.contains_key(key)));
        }
    }
    // Each agent has fired under retention, and each but the batch has also been kept from it.
    assert_eq!(seen.len(), 7, "{seen:?}");
    assert!(incomplete > 20, "only {incomplete} cascades had an `all` that would have fired short");
}
