//! Python Flock's clients name a type with or without its module, on every route that takes one.

use flock_core::{Error, Flock, agent, flock_type};
use flock_server::Server;
use serde_json::{Value, json};

use crate::shop::*;

fn order_named(name: &str) -> Value {
    with(order("tea", 1), json!({ "type": name }))
}

#[tokio::test(start_paused = true)]
async fn publish_sync_and_run_take_a_name_with_or_without_its_module() {
    let api = Client::new(staffed(shop().await).router()).token("root");
    for (name, exact) in [("Order", "shop.Order"), ("__main__.Payment", "Payment")] {
        let accepted = api.post("artifacts", order_named(name)).await.ok();
        assert_eq!(api.get(&format!("artifacts/{}", text(&accepted["id"]))).await.ok()["type"], exact);
        assert_eq!(api.sync(order_named(name)).await["artifacts"][0]["type"], exact);
    }
    let invoice = json!({ "type": "__main__.Invoice", "payload": { "total": 1 } });
    for (path, inputs, output) in [
        ("agents/billing/run", json!([order_named("Order")]), "Invoice"),
        ("agents/shipping/run", json!([invoice, { "type": "a.b.Payment" }]), "Parcel"),
    ] {
        assert_eq!(each(&api.post(path, json!({ "inputs": inputs })).await.ok()["artifacts"], "/type"), output);
    }
}

#[tokio::test(start_paused = true)]
async fn filters_take_a_name_with_or_without_its_module() {
    for (name, exact, role) in [("Order", "shop.Order", "consumed"), ("__main__.Invoice", "Invoice", "produced")] {
        let api = Client::new(Server::new(shop().await).router());
        let outcome = api.sync(with(order("tea", 1), json!({ "filters": { "type_names": [name] } }))).await;
        assert_eq!(each(&outcome["artifacts"], "/type"), exact);
        assert_eq!(each(&api.get(&format!("artifacts?type={name}")).await.ok()["items"], "/type"), exact);
        let summary = api.get(&format!("artifacts/summary?type={name}")).await.ok();
        assert_eq!(summary["summary"]["by_type"], json!({ exact: 1 }));
        let history = api.get(&format!("agents/billing/history-summary?type={name}")).await.ok();
        assert_eq!(history["summary"][role]["by_type"], json!({ exact: 1 }));
    }
}

#[tokio::test]
async fn a_type_that_is_no_input_is_refused_under_its_exact_name() {
    let api = Client::new(Server::new(shop().await).router());
    let invoice = json!({ "type": "__main__.Invoice", "payload": { "total": 1 } });
    for path in ["artifacts", "artifacts/sync"] {
        api.post(path, invoice.clone()).await.refused(400, "`Invoice` is not an input");
    }
    api.post("agents/auditor/run", json!({ "inputs": [invoice] })).await.refused(403, "on a `Invoice`");
}

#[tokio::test(start_paused = true)]
async fn an_exact_name_wins_and_a_name_that_fits_two_types_finds_neither() {
    #[flock_type(name = "depot.Order")]
    struct DepotOrder {}
    #[flock_type(name = "bank.Payment")]
    struct BankPayment {}
    #[agent(consumes(Order, DepotOrder, Payment, BankPayment))]
    async fn file(_: &Order, _: &DepotOrder, _: &Payment, _: &BankPayment) {}

    let api = Client::new(Server::new(Flock::builder().agent(file).build().await.unwrap()).router());
    assert_eq!(api.sync(json!({ "type": "Payment" })).await["artifacts"][0]["type"], "Payment");
    api.sync(order("tea", 1)).await;
    for name in ["Order", "other.Order"] {
        for path in ["artifacts", "artifacts/sync"] {
            api.post(path, order_named(name)).await.refused(400, "no type named");
        }
        api.post("agents/file/run", json!({ "inputs": [order_named(name)] })).await.refused(400, "no type named");
        assert_eq!(api.get(&format!("artifacts?type={name}")).await.ok()["items"], json!([]));
    }
}

#[tokio::test]
async fn the_flock_itself_takes_only_the_exact_name() {
    let flock = shop().await;
    let payload = json!({ "item": "tea", "quantity": 1 });
    for name in ["Order", "__main__.Payment"] {
        assert!(matches!(flock.publish_json(name, payload.clone()).await, Err(Error::Refused(_))), "{name}");
    }
    flock.publish_json("shop.Order", payload).await.unwrap();
}
