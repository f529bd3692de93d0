//! `/activity` says what the store holds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use flock_core::store::{Backend, Batch, Filter, Row, Table, Work};
use flock_core::{Decision, Retention, Visibility, decision};

use super::*;
use crate::shop::{Order, Payment, with};

#[tokio::test(start_paused = true)]
async fn the_counts_outlast_a_restart_and_the_metrics_do_not() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        shop.publish("done", Mood::Succeed).await;
        shop.publish("open", Mood::Fail).await;
        shop.publish("mended", Mood::Fail).await;
        shop.retry("mended", Mood::Succeed).await;
        shop.publish("stopped", Mood::Hang).await;
        shop.cancel("stopped").await;
        for _ in 0..2 {
            assert_eq!(counts(&shop.api).await, "worker: 2 succeeded, 1 failed, 1 mended, 1 cancelled");
            assert_eq!(shop.api.get("activity").await.ok()["agents"][0]["usage"]["input_tokens"], 50);
            shop.restart().await;
        }
        let has_metrics = shop.api.get("/metrics").await.text.contains("flock_runs_total{");
        assert_eq!(has_metrics, matches!(shop.store, Store::Memory));

        shop.retry("open", Mood::Succeed).await;
        assert_eq!(counts(&shop.api).await, "worker: 3 succeeded, 2 mended, 1 cancelled");
    }
}

#[tokio::test(start_paused = true)]
async fn a_prune_takes_its_runs_out_of_the_counts() {
    for store in Store::all() {
        let shop = Workshop::open(store).await;
        // The oldest and the newest record stay.
        shop.publish("kept", Mood::Succeed).await;
        shop.publish("old", Mood::Succeed).await;
        shop.publish("old failure", Mood::Fail).await;
        shop.publish("stopped", Mood::Hang).await;
        shop.cancel("stopped").await;
        tokio::time::sleep(Duration::from_secs(7200)).await;
        shop.publish("kept", Mood::Fail).await;
        assert_eq!(counts(&shop.api).await, "worker: 2 succeeded, 2 failed, 1 cancelled");
        assert_eq!(shop.flock.prune(last_activity(&shop.flock).await - Duration::from_secs(60)).await.unwrap(), 3);
        assert_eq!(counts(&shop.api).await, "worker: 1 succeeded, 1 failed");

        // SQLite gives the positions of these rows to the next ones.
        shop.flock.prune(last_activity(&shop.flock).await + Duration::from_secs(60)).await.unwrap();
        shop.publish("stopped", Mood::Fail).await;
        assert_eq!(counts(&shop.api).await, "worker: 1 failed");
    }
}

async fn last_activity(flock: &Flock) -> SystemTime {
    flock.summary(Default::default()).await.unwrap().period.unwrap().1
}

#[tokio::test(start_paused = true)]
async fn retention_takes_its_runs_out_of_the_counts() {
    let shop = Workshop::open_with(Store::Memory, |builder| builder.retention(Retention::at_most(20))).await;
    let mut rng = fastrand::Rng::with_seed(1);
    for nth in 0..150 {
        let cascade = format!("c{nth}");
        let mood = [Mood::Succeed, Mood::Fail, Mood::Fail, Mood::Hang][rng.usize(..4)];
        shop.publish(&cascade, mood).await;
        match mood {
            Mood::Fail if rng.bool() => shop.retry(&cascade, [Mood::Succeed, Mood::Fail][rng.usize(..2)]).await,
            Mood::Hang => shop.cancel(&cascade).await,
            _ => {}
        }
        // Some records go before anybody has asked.
        if nth < 60 || nth % 30 == 0 {
            counts(&shop.api).await;
        }
    }
    for nth in 0..30 {
        shop.publish(&format!("last{nth}"), Mood::Succeed).await;
    }
    assert_eq!(counts(&shop.api).await, "worker: 10 succeeded");
}

#[tokio::test(start_paused = true)]
async fn each_caller_counts_its_own() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        let (acme, globex) = (shop.api.token("acme"), shop.api.token("globex"));
        shop.publish("public", Mood::Succeed).await;
        shop.publish_as(&acme, "c", Mood::Fail).await;
        shop.publish_as(&globex, "c", Mood::Hang).await;
        shop.publish_as(&acme, "d", Mood::Succeed).await;
        assert_eq!(counts(&acme).await, "worker: 1 queued, 1 succeeded, 1 failed");
        assert_eq!(counts(&globex).await, "worker: 1 running, 1 succeeded");
        shop.post(&globex, Mood::Succeed, "correlations/c/cancel", json!({})).await;
        shop.restart().await;

        assert_eq!(counts(&shop.api).await, "worker: 1 succeeded");
        assert_eq!(counts(&shop.api.token("acme")).await, "worker: 2 succeeded, 1 failed");
        assert_eq!(counts(&shop.api.token("globex")).await, "worker: 1 succeeded, 1 cancelled");
        assert_eq!(counts(&shop.api.token("root")).await, "worker: 2 succeeded, 1 failed, 1 cancelled");
        assert_eq!(listed(&shop.api.token("globex"), "runs?state=cancelled", "/correlation_id").await, "c");
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_withheld_shows_at_its_consumer_to_those_who_see_it() {
    for store in Store::all() {
        let mut shop = Workshop::open(store).await;
        let publish = async |shop: &Workshop, cascade: &str, visibility: Value| {
            let body = json!({ "type": "Job", "correlation_id": cascade });
            let body = with(body, json!({ "visibility": visibility }));
            shop.api.token("root").post("artifacts", body).await.ok()["id"].take()
        };
        let for_books = json!({ "kind": "Private", "agents": ["books"] });
        for nth in 0..25 {
            publish(&shop, &nth.to_string(), for_books.clone()).await;
        }
        shop.restart().await;
        let id = publish(&shop, "late", json!({ "kind": "After", "ttl": "PT1M", "then": for_books })).await;

        let seen_by = async |caller: Client| caller.get("activity").await.ok()["agents"][0].take();
        let newest = |count| Vec::from_iter((0..25).rev().take(count).map(|nth| nth.to_string())).join(" ");
        let books = seen_by(shop.api.token("books")).await;
        assert_eq!((&books["withheld_total"], each(&books["withheld"], "/correlation_id")), (&json!(25), newest(20)));
        tokio::time::sleep(Duration::from_secs(60)).await;
        for caller in ["books", "root"] {
            let worker = seen_by(shop.api.token(caller)).await;
            assert_eq!(worker["withheld_total"], 26);
            assert_eq!(each(&worker["withheld"], "/correlation_id"), format!("late {}", newest(19)));
            let first = &worker["withheld"][0];
            assert_eq!((&first["artifact_id"], &first["consumers"]), (&id, &json!(["worker"])));
        }
        let anonymous = seen_by(shop.api.clone()).await;
        assert_eq!((&anonymous["withheld_total"], &anonymous["withheld"]), (&json!(0), &json!([])));
    }
}

#[tokio::test(start_paused = true)]
async fn no_run_gives_away_the_hidden_answer_that_has_started_it() {
    /// Is it a fraud?
    #[decision]
    struct Fraud;
    #[agent(consumes(Order, Payment), decides(Fraud), labels("finance"))]
    async fn judge(_: &Order, _: &Payment) -> Decision<Fraud> {
        Decision::new([(Fraud::YES, 1.0)])
    }
    #[agent(consumes(Order, when(Fraud::YES)), labels("finance"), max_concurrency = 1)]
    async fn police(_: &Order) {
        std::future::pending().await
    }

    let (flock, api) = Store::Memory.open(Flock::builder().agent(judge).agent(police)).await;
    for id in ["running", "queued"] {
        flock.publish(Order { item: "tea".into(), quantity: 1 }).id(id).correlation_id(id).await.unwrap();
        let payment = flock.publish_json("Payment", json!({})).reply_to(id);
        payment.visibility(Visibility::labelled(["finance"])).await.unwrap();
        settle().await;
    }
    assert_eq!(counts(&api.token("books")).await, "judge: 2 succeeded; police: 1 running, 1 queued");
    let ids = listed(&api.token("books"), "runs?state=running&state=queued", "/id").await;
    for cascade in ["queued", "running", "none is left"] {
        assert_eq!(counts(&api).await, "");
        for id in ids.split(' ') {
            api.get(&format!("runs/{id}")).await.refused(404, "no such run");
            assert_eq!(items(&api, &format!("ids/{}", &id[28..])).await, json!([]));
        }
        _ = flock.cancel(cascade).await;
    }
    assert_eq!(counts(&api.token("root")).await, "judge: 2 succeeded; police: 2 cancelled");
}

/// Counts the rows that are read. Like a backend that knows of no endings, it passes over those.
#[derive(Default)]
struct Plain {
    rows: MemoryBackend,
    read: Arc<AtomicUsize>,
}

impl Backend for Plain {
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

    async fn select(&self, table: Table, mut filter: Filter) -> Result<Vec<Row>, BoxError> {
        (filter.id_endings, filter.cascade_endings) = Default::default();
        let rows = self.rows.select(table, filter).await?;
        self.read.fetch_add(rows.len(), Ordering::Relaxed);
        Ok(rows)
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.rows.work().await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        self.rows.remove(cascades).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_poll_reads_what_is_new() {
    let backend = Plain::default();
    let read = backend.read.clone();
    let shop = Workshop::open_with(Store::Memory, |builder| builder.store(backend)).await;
    for nth in 0..200 {
        shop.publish(&format!("c{nth}"), Mood::Fail).await;
        shop.retry(&format!("c{nth}"), Mood::Succeed).await;
    }
    assert_eq!(counts(&shop.api).await, "worker: 200 succeeded, 200 mended");
    let oldest = listed(&shop.api, "runs?offset=399", "/id").await;
    assert_eq!(listed(&shop.api, &format!("ids/{}", &oldest[28..]), "/id").await, oldest);
    assert_eq!(listed(&shop.api, &format!("runs/{oldest}"), "/state").await, "succeeded mended");

    shop.publish("new", Mood::Fail).await;
    for path in ["activity", "runs?state=failed", &format!("runs/{oldest}")] {
        read.store(0, Ordering::Relaxed);
        shop.api.get(path).await.ok();
        assert!(read.load(Ordering::Relaxed) < 20, "{path} has read {read:?} rows");
    }
    assert_eq!(counts(&shop.api).await, "worker: 200 succeeded, 1 failed, 200 mended");
}
