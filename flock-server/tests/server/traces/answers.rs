//! However a run ends, its span, record and error must not give away the hidden answer that its gate has waited for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flock_core::store::{Backend, Batch, Filter, MemoryBackend, Row, Table, Work};
use flock_core::{BoxError, Decision, Flock, FlockBuilder, Visibility, agent, decision, flock_type};
use flock_otel::Tracing;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shop::*;

#[flock_type]
struct Photo {
    jams: bool,
}

#[decision]
enum Scene {
    Beach,
    City,
}

#[agent(consumes(Photo, Payment), decides(Scene), labels("finance"))]
async fn sorter(_: &Photo, _: &Payment) -> Decision<Scene> {
    Decision::new([(Scene::Beach, 1.0)])
}

#[agent(consumes(Photo, when(Scene::Beach)), labels("finance"))]
async fn printer(photo: &Photo) {
    if photo.jams {
        std::future::pending().await
    }
}

#[agent(consumes(Photo))]
async fn archivist(_: &Photo) {}

async fn open(builder: FlockBuilder) -> (Flock, Client, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let builder = builder.agent(sorter).agent(printer).tracing(Tracing::new().file(folder.path().join("traces.db")));
    let flock = builder.build().await.unwrap();
    (flock.clone(), Client::new(staffed(flock).router()), folder)
}

/// The photo is public. The decision is as hidden as the payment.
async fn publish(flock: &Flock, cascade: &str, jams: bool) {
    flock.publish(Photo { jams }).correlation_id(cascade).await.unwrap();
    let payment = flock.publish_json("Payment", json!({})).correlation_id(cascade);
    payment.visibility(Visibility::labelled(["finance"])).await.unwrap();
}

/// One attribute of each span of the printer that the caller sees, newest first.
async fn printed(caller: &Client, attribute: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for trace in caller.get("traces?agent=printer").await.ok()["items"].as_array().unwrap() {
        let trace = caller.get(&format!("traces/{}", text(&trace["trace_id"]))).await.ok();
        let spans = trace["spans"].as_array().unwrap().iter().filter(|span| span["agent"] == "printer");
        found.extend(spans.map(|span| span["attributes"][attribute].clone()));
    }
    found
}

#[tokio::test(start_paused = true)]
async fn a_reused_run_is_as_hidden_as_its_original() {
    let (flock, guest, _folder) = open(Flock::builder().agent(archivist)).await;
    publish(&flock, "c", false).await;
    flock.run_until_idle().await.unwrap();
    guest.token("root").post("correlations/c/rerun", json!({ "from": ["archivist"] })).await.ok();
    flock.run_until_idle().await.unwrap();
    assert_eq!(json!(printed(&guest.token("books"), "flock.run.reused").await), json!([true, null]));
    assert_eq!(json!(printed(&guest, "flock.run.reused").await), json!([]));
}

/// A store that takes a second for each read, and fails it while `is_down`.
#[derive(Default)]
struct Distant {
    rows: MemoryBackend,
    is_down: Arc<AtomicBool>,
}

impl Backend for Distant {
    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if self.is_down.load(Ordering::Relaxed) {
            return Err("the connection is lost".into());
        }
        self.rows.select(table, filter).await
    }

    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        self.rows.lead().await
    }

    fn resign(&self) {}

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        self.rows.write(batch).await
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        self.rows.last_batch().await
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.rows.work().await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        self.rows.remove(cascades).await
    }
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_is_cancelled_at_any_moment() {
    let (flock, guest, _folder) = open(Flock::builder().store(Distant::default())).await;
    for millis in (0..8000).step_by(700) {
        let cascade = format!("after {millis}");
        publish(&flock, &cascade, true).await;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        flock.cancel(&*cascade).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    // Some were stopped before they had read the answer, and only the operator sees those.
    let [of_root, of_books] = ["root", "books"].map(|name| guest.token(name));
    assert!(printed(&of_root, "error.type").await.len() > printed(&of_books, "error.type").await.len());
    assert_eq!(json!(printed(&guest, "error.type").await), json!([]));
}

#[tokio::test(start_paused = true)]
async fn so_is_one_whose_store_fails_at_any_moment() {
    let store = Distant::default();
    let is_down = store.is_down.clone();
    let (flock, guest, _folder) = open(Flock::builder().store(store)).await;
    for millis in (0..8000).step_by(700) {
        publish(&flock, &format!("after {millis}"), false).await;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        is_down.store(true, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        is_down.store(false, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(20)).await;
    }
    for path in ["runs?agent=printer&failed=true", "artifacts?produced_by=printer"] {
        assert_ne!(guest.token("root").get(path).await.ok()["items"], json!([]), "{path}");
        assert_eq!(guest.get(path).await.ok()["items"], json!([]), "{path}");
    }

    // The operator finds those failures in the report, and can retry them.
    let failed = flock.run_until_idle().await.unwrap_err();
    assert!(failed.report().failures().iter().any(|failure| failure.agent() == "printer"));
    for failure in failed.report().failures() {
        flock.retry(failure).await.unwrap();
    }
    flock.run_until_idle().await.unwrap();
    assert_eq!(guest.get("runs?agent=printer").await.ok()["items"], json!([]));
}

#[test]
fn so_is_one_that_is_failed_without_being_called() {
    let backend = MemoryBackend::new();
    // Each process dies while the printer jams, until one holds that against the printer.
    let has_failed = (0..30).any(|nth| {
        let process = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        process.block_on(async {
            let (flock, guest, _folder) = open(Flock::builder().store(backend.clone())).await;
            if nth == 0 {
                publish(&flock, "c", true).await;
            }
            tokio::time::sleep(Duration::from_secs(60)).await;
            assert_eq!(json!(printed(&guest, "error.type").await), json!([]));
            assert_eq!(guest.get("runs?agent=printer").await.ok()["items"], json!([]));
            printed(&guest.token("books"), "error.type").await == ["crash"]
        })
    });
    assert!(has_failed);
}
