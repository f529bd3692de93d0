//! Ten times the work writes and reads about ten times the rows and bytes.

mod memory;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::body::{Body, to_bytes};
use axum::http::Request;
use flock::prelude::*;
use flock::server::Server;
use flock::store::{Backend, Batch, Filter, MemoryBackend, Row, Table, Work};
use flock::{BoxError, Budget, Charge, FlockBuilder};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::scene::*;

/// Counts what passes in either direction.
#[derive(Clone, Default)]
struct Metered {
    backend: Arc<MemoryBackend>,
    rows: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
}

impl Metered {
    fn count(&self, rows: usize, bytes: usize) {
        self.rows.fetch_add(rows, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Rows and bytes since the last call.
    fn take(&self) -> [usize; 2] {
        [&self.rows, &self.bytes].map(|count| count.swap(0, Ordering::Relaxed))
    }
}

impl Backend for Metered {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        self.backend.lead().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        let rows = batch.artifacts.len() + batch.records.len() + batch.new_work.len();
        self.count(rows, serde_json::to_string(&batch)?.len());
        self.backend.write(batch).await
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        self.backend.last_batch().await
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        let rows = self.backend.select(table, filter).await?;
        self.count(rows.len(), serde_json::to_string(&rows)?.len());
        Ok(rows)
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.backend.work().await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        self.backend.remove(cascades).await
    }
}

async fn assert_linear(agents: impl Fn() -> FlockBuilder, work: impl AsyncFn(&Flock, u32)) {
    let mut costs = Vec::new();
    for size in [30, 300] {
        let store = Metered::default();
        work(&Scene::new(agents().store(store.clone())).await.flock, size).await;
        costs.push(store.take());
    }
    assert!(costs[0].iter().zip(&costs[1]).all(|(small, large)| *large < 11 * small), "{costs:?}");
}

#[agent(consumes(A, batch(timeout = "1h")), publishes(B, fan_out = 0..))]
async fn score(all: Vec<A>) -> Vec<B> {
    all.iter().map(|it| b(it.v)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_batch_and_its_fan_out() {
    let work = async |flock: &Flock, size| {
        let published = flock.publish_many((0..size).map(a)).await.unwrap();
        flock.drain().await.unwrap();
        assert_eq!(flock.status(published[7].correlation_id()).await.unwrap().runs().len(), 1 + size as usize);
        for output in flock.get_by_type::<B>().await.unwrap() {
            let read_alone = flock.query(flock::store::Query::new().ids([output.id()])).await.unwrap();
            assert_eq!(read_alone[0].parents().len(), size as usize);
        }
    };
    assert_linear(|| agents!(Save(consumes(B), publishes(C))).agent(score), work).await;
}

async fn add_up(flock: &Flock, size: u32) {
    flock.publish(a(0)).await.unwrap();
    for _ in 0..size {
        flock.publish(b(0)).await.unwrap();
        flock.run_until_idle().await.unwrap();
    }
    assert_eq!(flock.get_by_type::<A>().await.unwrap().len(), 1 + size as usize);
}

#[tokio::test(start_paused = true)]
async fn a_loop_through_gates_that_reach_across_cascades() {
    let total_first = || agents!(Add(consumes(A, B, scope = global), publishes(A), prevent_self_trigger = false));
    assert_linear(total_first, add_up).await;
    let total_last = || agents!(Add(consumes(B, A, join(by = k)), publishes(A), prevent_self_trigger = false));
    assert_linear(total_last, add_up).await;
    let two_gates = || {
        agents! {
            Add(consumes(A, B, scope = global), publishes(C))
            Check(consumes(C, B, join(by = k)), publishes(A))
        }
    };
    assert_linear(two_gates, add_up).await;
}

#[tokio::test(start_paused = true)]
async fn a_loop_through_a_batch() {
    let work = async |flock: &Flock, size| {
        for _ in 0..size {
            flock.publish(a(0)).await.unwrap();
            flock.run_until_idle().await.unwrap();
        }
    };
    let agents = || agents!(Fold(consumes(A, batch(size = 2)), publishes(A), prevent_self_trigger = false));
    assert_linear(agents, work).await;
}

#[tokio::test(start_paused = true)]
async fn pruning_the_members_of_a_batch_leaves_no_row() {
    let store = Metered::default();
    let agents = agents!(Again(consumes(B, batch(size = 2)), publishes(C)) Save(consumes(C))).agent(score);
    let flock = Scene::new(agents.store(store.clone())).await.flock;
    for _ in 0..2 {
        flock.publish_many((0..3).map(a)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        sleep_ms(4_000_000).await;
    }
    let next_week = std::time::SystemTime::now() + std::time::Duration::from_secs(7 * 86_400);
    assert_eq!(flock.prune(next_week).await.unwrap(), 6);
    assert_eq!(store.select(Table::Records, Filter::default()).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_sync_publish_costs_the_same_at_any_turn_of_a_chat() {
    let store = Metered::default();
    let flock = Scene::new(agents!(Bot(consumes(A), publishes(B))).store(store.clone())).await.flock;
    let router = Server::new(flock).router();
    let mut rows = Vec::new();
    for turn in 0..260 {
        let body = json!({ "type": "A", "payload": { "k": turn, "v": 0 }, "correlation_id": "chat" });
        let request = Request::post("/api/v1/artifacts/sync").body(Body::from(body.to_string())).unwrap();
        let body = to_bytes(router.clone().oneshot(request).await.unwrap().into_body(), usize::MAX).await.unwrap();
        let outcome: Value = serde_json::from_slice(&body).unwrap();
        let payloads = Vec::from_iter(outcome["artifacts"].as_array().unwrap().iter().map(|it| it["payload"].clone()));
        assert_eq!(payloads, [json!({ "k": turn, "v": 0 }), json!({ "k": turn, "v": 1 })]);
        rows.push(store.take()[0]);
    }
    assert_eq!(rows[259], rows[1]);
}

/// Counts its turns in the cascade's state, and spends three tokens on each.
#[agent(consumes(A), publishes(B))]
struct Chat;

async fn chat_model(request: EngineRequest) -> Result<EngineReply, BoxError> {
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 2, output: 1 });
    request.context().await?;
    let turn = request.ctx().get::<u32>("turn").await?.unwrap_or(0);
    request.ctx().set("turn", &(turn + 1))?;
    Ok(EngineReply::new().with(b(turn)))
}

#[tokio::test(start_paused = true)]
async fn a_turn_with_wait_a_budget_and_state_costs_the_same_however_long_the_chat() {
    let store = Metered::default();
    let builder = Flock::builder().agent(Chat).engine(chat_model).cascade_budget(Budget::new().tokens(3 * 200));
    let flock = builder.store(store.clone()).build().await.unwrap();
    let mut rows = Vec::new();
    let mut messages = Vec::new();
    let mut reports = Vec::new();
    for turn in 0..200 {
        messages.push(flock.publish(a(turn)).correlation_id("chat").await.unwrap().id().clone());
        reports.push(flock.wait("chat").await.unwrap());
        rows.push(store.take()[0]);
    }
    assert_eq!(rows[199], rows[30]);
    for (turns, report) in (1..).zip(&reports) {
        assert_eq!((report.usage().input_tokens(), report.model_runs().len() as u64), (Some(2 * turns), turns));
        assert!(report.model_runs().iter().map(|run| &run.inputs()[0]).eq(&messages[..turns as usize]));
    }
    assert_eq!(flock.get_by_type::<B>().await.unwrap().last().unwrap().v, 199);
    flock.publish(a(0)).correlation_id("chat").await.unwrap();
    assert_eq!(flock.wait("chat").await.unwrap_err().report().failures()[0].kind(), flock::FailureKind::Budget);
}

#[tokio::test(start_paused = true)]
async fn a_chat_whose_every_turn_joins_another_cascade() {
    let work = async |flock: &Flock, size| {
        for _ in 0..size {
            flock.publish(a(0)).await.unwrap();
            flock.publish(b(0)).correlation_id("chat").await.unwrap();
            flock.wait("chat").await.unwrap();
        }
    };
    assert_linear(|| agents!(Join(consumes(A, B, scope = global), publishes(C))), work).await;
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_another_process_has_pruned_is_counted_afresh() {
    let store = MemoryBackend::new();
    let flock = Flock::builder().agent(Chat).engine(chat_model).store(store.clone()).build().await.unwrap();
    let reader = Flock::reader(store).unwrap();
    for turns in [20, 3] {
        flock.prune(std::time::SystemTime::now() + std::time::Duration::from_secs(86_400)).await.unwrap();
        for turn in 0..turns {
            flock.publish(a(turn)).correlation_id("chat").await.unwrap();
            flock.run_until_idle().await.unwrap();
        }
        for flock in [&flock, &reader] {
            assert_eq!(flock.wait("chat").await.unwrap().usage().calls(), u64::from(turns));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn retrying_a_wide_fan_out() {
    #[agent(consumes(A), publishes(B, fan_out = 0..))]
    async fn split(input: &A) -> Vec<B> {
        (0..input.v).map(b).collect()
    }
    #[agent(consumes(B), publishes(C))]
    async fn flaky(input: &B, is_up: State<Arc<AtomicBool>>) -> Result<C, &'static str> {
        if is_up.load(Ordering::Relaxed) { Ok(C { k: 0, v: input.v }) } else { Err("down") }
    }
    #[agent(consumes(A, all(C)), publishes(D))]
    async fn count(_: &A, parts: Vec<C>) -> D {
        D { k: 0, v: parts.len() as u32 }
    }
    let is_up = Arc::new(AtomicBool::default());
    let work = async |flock: &Flock, size| {
        is_up.store(false, Ordering::Relaxed);
        flock.publish(a(size)).correlation_id("wide").await.unwrap();
        let failed = flock.run_until_idle().await.unwrap_err();
        is_up.store(true, Ordering::Relaxed);
        for failure in failed.report().failures().iter().rev() {
            flock.retry(failure).await.unwrap();
        }
        flock.wait("wide").await.unwrap();
        assert_eq!(Vec::from_iter(flock.get_by_type::<D>().await.unwrap().iter().map(|it| it.v)), [size]);
    };
    assert_linear(|| Flock::builder().agent(split).agent(flaky).agent(count).state(is_up.clone()), work).await;
}

#[tokio::test]
async fn a_short_query_that_passes_over_a_row_does_not_load_hundreds() {
    let store = Metered::default();
    let flock = Flock::builder().store(store.clone()).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.publish_many((0..600).map(a)).tags(["wanted"]).await.unwrap();
    store.take();
    assert_eq!(flock.query(flock::store::Query::new().tags(["wanted"]).limit(1)).await.unwrap().len(), 1);
    assert!(store.take()[0] < 10);
}
