//! No publish returns, joins or blocks the artifact or cascade of another tenant.

use std::collections::BTreeSet;

use axum::body::to_bytes;
use axum::http::Request;
use flock::prelude::*;
use flock::server::{Identity, Server};
use flock::store::{MemoryBackend, Query};
use flock::stores::Sqlite;
use flock::{Error, FlockBuilder, Retention};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::scene::*;

const TENANTS: [&str; 4] = ["acme", "globex", "a~b", "a%7Eb"];

pub(crate) fn billing() -> FlockBuilder {
    agents!(Billing(consumes(A, B), publishes(C), per_tenant))
}

async fn order(flock: &Flock, tenant: usize, name: &str) -> flock::Result<Artifact<A>> {
    flock.publish(a(tenant as u32)).id(name).correlation_id(name).visibility(Visibility::tenant(TENANTS[tenant])).await
}

/// All tenants publish each id twice and at once.
pub(crate) async fn check_races(flock: &Flock) {
    for name in ["order-1", "order-2", "~globex~order-3", "order-3"] {
        let mut publishes = JoinSet::new();
        for tenant in (0..4).chain(0..4) {
            let flock = flock.clone();
            publishes.spawn(async move { (tenant, order(&flock, tenant, name).await.unwrap()) });
        }
        let mut orders = publishes.join_all().await;
        orders.sort_by_key(|(tenant, _)| *tenant);
        assert!(orders.iter().all(|(tenant, order)| order.v as usize == *tenant), "{orders:?}");
        orders.dedup_by_key(|(_, order)| order.id().clone());
        assert_eq!(BTreeSet::from_iter(orders.iter().map(|(_, order)| order.correlation_id())).len(), 4);
        assert_eq!(orders.len(), 4);

        flock.wait(orders[0].1.correlation_id()).await.unwrap();
        flock.cancel(orders[0].1.correlation_id()).await.unwrap();
        for (tenant, order) in &orders {
            let confirmation = flock.publish_many([b(0)]).visibility(Visibility::tenant(TENANTS[*tenant]));
            match confirmation.correlation_id(name).await {
                Err(error) => assert!(*tenant == 0 && error.to_string().contains("was cancelled"), "{error}"),
                Ok(confirmed) => assert!(*tenant > 0 && confirmed[0].correlation_id() == order.correlation_id()),
            }
        }
    }
    flock.run_until_idle().await.unwrap();
    let invoices = flock.get_by_type::<C>().await.unwrap();
    assert_eq!(invoices.len(), 12);
    assert!(invoices.iter().all(|it| *it.visibility() == Visibility::tenant(TENANTS[it.v as usize - 1])));
}

#[tokio::test(flavor = "multi_thread")]
async fn tenants_that_race_for_one_id_each_get_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = Sqlite::open(folder.path().join("store.db")).await.unwrap();
    for builder in [billing(), billing().store(MemoryBackend::new()), billing().store(file)] {
        check_races(&Scene::new(builder).await.flock).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_keeps_its_own_id_after_the_first_owner_has_gone() {
    let flock = Scene::new(billing()).await.flock;
    order(&flock, 0, "x").await.unwrap();
    let own = order(&flock, 1, "x").await.unwrap();
    flock.cancel("x").await.unwrap();
    sleep_ms(1000).await;
    let later = flock.publish(D { k: 0, v: 0 }).await.unwrap();
    assert_eq!(flock.prune(later.created_at()).await.unwrap(), 1);
    assert_eq!(order(&flock, 1, "x").await.unwrap().id(), own.id());
}

#[tokio::test]
async fn what_retention_leaves_of_a_cascade_is_not_taken_for_another_tenants() {
    #[agent(consumes(D), publishes(C), tenant = "acme", visibility = Public)]
    struct Releaser;

    // Each amount of other work cuts the two cascades at another place.
    for others in 0..8 {
        let flock = Scene::new(billing().agent(Releaser).retention(Retention::at_most(4))).await.flock;
        order(&flock, 0, "cancelled").await.unwrap();
        flock.cancel("cancelled").await.unwrap();
        flock
            .publish(D { k: 0, v: 0 })
            .correlation_id("released")
            .visibility(Visibility::tenant("acme"))
            .await
            .unwrap();
        flock.run_until_idle().await.unwrap();
        flock.publish_many((0..others).map(|v| C { k: 0, v })).await.unwrap();
        flock.run_until_idle().await.unwrap();

        let own = order(&flock, 1, "released").await.unwrap();
        assert_eq!(flock.query(Query::new().correlation_id(own.correlation_id())).await.unwrap().len(), 1, "{others}");
        order(&flock, 1, "cancelled").await.unwrap();
    }
}

#[tokio::test]
async fn a_reply_finds_its_tenants_artifact_and_no_publish_gets_at_anothers() {
    let flock = Scene::new(billing()).await.flock;
    order(&flock, 0, "x").await.unwrap();
    let own = order(&flock, 1, "x").await.unwrap();
    let reply = |tenant: usize| {
        flock.publish(b(0)).reply_to("x").correlation_id("x").visibility(Visibility::tenant(TENANTS[tenant]))
    };
    assert_eq!(reply(1).await.unwrap().parents(), [own.id().clone()]);
    assert!(matches!(reply(2).await, Err(Error::Forbidden(_))));

    let error = flock.publish(a(9)).id("x").await.unwrap_err().to_string();
    assert!(error.contains("belongs to an artifact of another tenant"), "{error}");
    // The holder may still add to any cascade.
    flock.publish(b(0)).correlation_id("x").await.unwrap();
    assert_eq!(flock.query(Query::new().correlation_id("x")).await.unwrap()[1].type_name(), "B");
}

#[tokio::test]
async fn the_longest_id_can_be_used_again_as_it_is_stored() {
    let (flock, name) = (Scene::new(billing()).await.flock, "x".repeat(512));
    order(&flock, 0, &name).await.unwrap();
    let own = order(&flock, 1, &name).await.unwrap();
    assert_eq!(order(&flock, 1, &own.id().to_string()).await.unwrap().id(), own.id());
    assert!(order(&flock, 1, &(name + "x")).await.unwrap_err().to_string().contains("512 bytes"));
}

/// The file has five orders that wait at `billing`, whose `v` is 10 to 50. Format 1 let two tenants share `both`.
#[tokio::test]
async fn cascades_of_format_1_stay_reachable_under_the_ids_that_their_tenants_gave() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.db");
    std::fs::copy("fixtures/tenants-1.db", &path).unwrap();
    let flock = Scene::new(billing().store(Sqlite::open(path).await.unwrap())).await.flock;
    let token = |server: Server, tenant: &&str| server.token(*tenant, Identity::new("shop").with_tenant(*tenant));
    let router = TENANTS[..2].iter().fold(Server::new(flock.clone()), token).router();
    let send = async |tenant: &str, method: &str, path: &str, body: Value| {
        let request = Request::builder().method(method).uri(format!("/api/v1/{path}"));
        let request = request.header("authorization", format!("Bearer {tenant}")).body(body.to_string()).unwrap();
        let reply = router.clone().oneshot(request).await.unwrap();
        serde_json::from_slice::<Value>(&to_bytes(reply.into_body(), usize::MAX).await.unwrap()).unwrap()
    };

    let stored =
        [("acme", "order-1"), ("globex", "order-2"), ("acme", "both"), ("globex", "both"), ("globex", "~odd~name")];
    for (v, (tenant, cascade)) in (10..).step_by(10).zip(stored) {
        let status = send(tenant, "GET", &format!("correlations/{cascade}/status"), Value::Null).await;
        assert_eq!(status["waiting"][0]["correlation_id"], cascade, "{status}");
        let confirmation = json!({ "type": "B", "payload": b(0), "correlation_id": cascade });
        let outcome = send(tenant, "POST", "artifacts/sync", confirmation).await;
        assert_eq!(
            (&outcome["correlation_id"], &outcome["artifacts"][1]["payload"]["v"]),
            (&json!(cascade), &json!(v + 1))
        );
    }
    assert_eq!(order(&flock, 1, "a2").await.unwrap().v, 20);
    let other = send("globex", "GET", "correlations/order-1/status", Value::Null).await;
    assert_eq!(other["state"], "not_found");
}
