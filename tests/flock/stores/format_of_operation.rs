//! What format 4 has added for a flock in operation, in a store of its own: deliveries, crash counts, the losses of
//! retention, and the versions of nested types. The fixture never changes; `format.rs` says how one is written.

use std::path::Path;

use flock::prelude::*;
use flock::server::Webhook;
use flock::store::Query;
use flock::stores::Sqlite;
use flock::{ExpiryReason, FlockBuilder, Retention};
use tokio::net::TcpListener;

use crate::receiver::WebhookReceiver;
use crate::scene::*;

/// Only the unit has changed, so nothing but the record of versions tells the two apart.
mod old {
    use flock::prelude::*;

    #[flock_type]
    pub(super) struct Weight {
        pub(super) amount: u32,
    }

    #[flock_type]
    pub(super) struct Parcel {
        pub(super) weights: Vec<Weight>,
    }

    #[agent(consumes(Parcel))]
    pub(super) async fn weigh(parcel: &Parcel, ctx: Ctx) -> flock::Result<()> {
        ctx.set("last", &parcel.weights[0])
    }
}

#[flock_type(version = 2, migrate = in_grams)]
struct Weight {
    amount: u32,
}

fn in_grams(kilograms: old::Weight) -> Weight {
    Weight { amount: kilograms.amount * 1000 }
}

#[flock_type]
struct Parcel {
    weights: Vec<Weight>,
}

#[flock_type]
struct Question;

#[flock_type]
struct Grams(u32);

#[agent(consumes(Question), publishes(Grams))]
async fn recall(_: &Question, ctx: Ctx) -> flock::Result<Grams> {
    Ok(Grams(ctx.get::<Weight>("last").await?.unwrap().amount))
}

#[agent(consumes(A), publishes(B, fan_out = 3))]
async fn split(_: &A) -> Vec<B> {
    vec![b(0); 3]
}

#[agent(consumes(C, all(B)))]
async fn total(_: &C, _: Vec<B>) {}

#[agent(consumes(D))]
async fn stuck(_: &D, ctx: Ctx, hangs: State<bool>) -> flock::Result<()> {
    if *hangs {
        std::future::pending::<()>().await;
    }
    ctx.set("done", &true)
}

async fn on(path: &Path, url: &str, hangs: bool) -> FlockBuilder {
    let webhook = Webhook::new(url).unwrap().name("crm").only::<old::Parcel>();
    let builder = Flock::builder().agent(split).agent(total).agent(stuck).state(hangs).component(webhook);
    builder.retention(Retention::at_most(100).waiting(5)).store(Sqlite::open(path).await.unwrap())
}

async fn write(path: &Path) {
    let parcel = |amount| old::Parcel { weights: vec![old::Weight { amount }] };
    let receiver = WebhookReceiver::start().await;
    let flock = on(path, &receiver.url, true).await.agent(old::weigh).build().await.unwrap();
    flock.publish(parcel(1)).correlation_id("post").await.unwrap();
    for cascade in ["trimmed", "whole"] {
        flock.publish(a(0)).correlation_id(cascade).await.unwrap();
        flock.wait(cascade).await.unwrap();
    }
    flock.shutdown().await.unwrap();

    // This receiver never answers, and the flock is dropped in mid-run, twice.
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    let flock = on(path, &url, true).await.agent(old::weigh).build().await.unwrap();
    flock.publish(parcel(2)).correlation_id("post").await.unwrap();
    flock.wait("post").await.unwrap();
    flock.publish(D { k: 0, v: 0 }).await.unwrap();
    drop(flock);
    let _flock = on(path, &url, true).await.build().await.unwrap();
    while !work_keys(path).iter().any(|key| key.starts_with("crashes/")) {
        tokio::task::yield_now().await;
    }
}

fn work_keys(path: &Path) -> Vec<String> {
    let connection = rusqlite::Connection::open(path).unwrap();
    let mut keys = connection.prepare("SELECT key FROM flock_work").unwrap();
    keys.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

async fn check(path: &Path) {
    let (receiver, log) = (WebhookReceiver::start().await, crate::log::Log::at(tracing::Level::WARN));
    let flock = on(path, &receiver.url, false).await.agent(recall).build().await.unwrap();
    flock.publish(Question).correlation_id("post").await.unwrap();
    for cascade in ["trimmed", "whole"] {
        flock.publish(C { k: 0, v: 0 }).correlation_id(cascade).await.unwrap();
    }
    let report = flock.shutdown().await.unwrap();

    assert!(log.text().contains("executing at a crash"), "{}", log.text());
    let expired = Vec::from_iter(report.expired().iter().map(|it| (it.correlation_id().to_string(), it.reason())));
    assert_eq!(expired, [("trimmed".to_owned(), ExpiryReason::Incomplete)]);
    assert_eq!(flock.status("whole").await.unwrap().state(), CascadeState::Completed);

    let parcels = flock.get_by_type::<Parcel>().await.unwrap();
    assert_eq!(Vec::from_iter(parcels.iter().map(|parcel| parcel.weights[0].amount)), [1000, 2000]);
    assert_eq!(flock.get_by_type::<Grams>().await.unwrap()[0].0, 2000);
    let second = flock.query(Query::new().type_name("Parcel")).await.unwrap().remove(1);
    assert_eq!(receiver.deliveries()["post"], [(2, second.id().to_string())]);
    assert!(!work_keys(path).iter().any(|key| key.starts_with("crashes/") || key.starts_with("delivery/")));
}

#[tokio::test]
async fn a_stored_one_and_a_new_one_resume() {
    crate::stores::format::check_new_and_stored("operation", "4", write, check).await;
}
