//! The statuses of the flock's errors that a client can provoke.

use flock_core::store::MemoryBackend;
use flock_core::{Flock, agent};
use flock_server::Server;
use serde_json::json;

use crate::shop::*;

#[agent(consumes(Order))]
async fn failing(_: &Order) -> Result<(), String> {
    Err("out of stock".to_owned())
}

/// A store with the cascade `c`, whose one run has failed.
async fn store_with_a_failure() -> MemoryBackend {
    let backend = MemoryBackend::new();
    let flock = Flock::builder().agent(failing).store(backend.clone()).build().await.unwrap();
    let api = Client::new(Server::new(flock.clone()).router());
    assert_eq!(api.sync(with(order("tea", 1), json!({ "correlation_id": "c" }))).await["state"], "failed");
    flock.shutdown().await.unwrap();
    backend
}

#[tokio::test]
async fn inputs_that_fill_no_gate_are_400() {
    let api = Client::new(Server::new(shop().await).router());
    for inputs in [json!([]), json!([{ "type": "Payment" }]), json!([order("tea", 1), order("tea", 2)])] {
        api.post("agents/billing/run", json!({ "inputs": inputs })).await.refused(400, "`billing` takes 1 shop.Order");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_be_retried_is_409() {
    #[agent(consumes(Payment))]
    async fn other(_: &Payment) {}

    let flock = Flock::builder().agent(other).store(store_with_a_failure().await).build().await.unwrap();
    let api = Client::new(Server::new(flock).router());
    api.post("correlations/c/retry", json!({})).await.refused(409, "cannot retry this run of failing");
}

#[tokio::test(start_paused = true)]
async fn an_id_that_another_type_has_taken_is_409() {
    let flock = shop().await;
    // The key makes the id, and a new server has no reply to replay.
    let new_server = || Client::new(Server::new(flock.clone()).router()).header("x-idempotency-key", "k");
    new_server().sync(order("tea", 1)).await;
    new_server().post("artifacts", json!({ "type": "Payment" })).await.refused(409, "belongs to a shop.Order");
}

#[tokio::test(start_paused = true)]
async fn a_write_to_a_reader_is_403() {
    let reader = Flock::reader(store_with_a_failure().await).unwrap();
    let api = Client::new(Server::new(reader).router());
    assert_eq!(api.get("correlations/c/status").await.ok()["state"], "failed");
    for path in ["correlations/c/cancel", "correlations/c/retry"] {
        api.post(path, json!({})).await.refused(403, "only reads its store");
    }
    // A reader has no agents, so this is the only type that it knows.
    for path in ["artifacts", "artifacts/sync"] {
        api.post(path, json!({ "type": "WorkflowError" })).await.refused(403, "only reads its store");
    }
}
