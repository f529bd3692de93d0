//! A caller runs a cascade again, as far as it is the caller's own.

use std::time::Duration;

use flock_core::application::Application;
use serde_json::{Value, json};

use crate::shop::*;

fn order_in(cascade: &str, quantity: u32) -> Value {
    with(order("tea", quantity), json!({ "correlation_id": cascade }))
}

#[tokio::test(start_paused = true)]
async fn a_tenant_reruns_its_own_cascade_and_the_new_one_is_its_own_too() {
    let flock = shop().await;
    let api = Client::new(staffed(flock.clone()).router());
    let (acme, globex) = (api.token("acme"), api.token("globex"));
    acme.sync(order_in("c", 1)).await;
    globex.post("correlations/c/rerun", json!({})).await.refused(404, "no cascade");
    let order = globex.sync(order_in("c", 3)).await["artifacts"][0]["id"].clone();

    let replace = |quantity: u32| json!({ "replace": { text(&order): { "item": "tea", "quantity": quantity } } });
    acme.post("correlations/c/rerun", replace(5)).await.refused(404, "");
    globex.post("correlations/c/rerun", replace(0)).await.refused(400, "quantity");
    globex.post("correlations/c/rerun", json!({ "from": ["nobody"] })).await.refused(404, "no agent named");
    globex.post("correlations/c/rerun", json!({ "from": ["shipping"] })).await.refused(409, "the cascade `c`: ship");

    let status = globex.post("correlations/c/rerun", replace(5)).await.ok();
    assert_eq!((&status["rerun_of"]["correlation_id"], &status["rerun_of"]["replaced"][0]), (&json!("c"), &order));
    let again = text(&status["correlation_id"]);
    flock.wait(again).await.unwrap();
    let invoices = format!("artifacts?type=Invoice&correlation_id={again}");
    assert_eq!(each(&globex.get(&invoices).await.ok()["items"], "/payload/total"), "15");
    assert_eq!(each(&acme.get(&invoices).await.ok()["items"], "/payload/total"), "");
    assert_eq!(acme.get(&format!("correlations/{again}/status")).await.ok()["rerun_of"], Value::Null);
    acme.post(&format!("correlations/{again}/rerun"), json!({})).await.refused(404, "no cascade");
}

#[tokio::test(start_paused = true)]
async fn only_the_operator_replaces_an_output_or_reruns_what_the_caller_may_not_see() {
    let flock = shop().await;
    let api = Client::new(staffed(flock.clone()).router());
    let root = api.token("root");
    let invoice = api.sync(order_in("c", 1)).await["artifacts"][1]["id"].clone();
    let replace = json!({ "replace": { text(&invoice): { "total": 21 } } });
    api.post("correlations/c/rerun", replace.clone()).await.refused(403, "only an operator may replace");

    let status = root.post("correlations/c/rerun", replace).await.ok();
    let again = text(&status["correlation_id"]);
    flock.wait(again).await.unwrap();
    let runs = root.get(&format!("runs?correlation_id={again}")).await.ok();
    let reused = runs["items"].as_array().unwrap().iter().filter(|run| run["reused_from"].is_string());
    assert_eq!(Vec::from_iter(reused.map(|run| text(&run["agent"]))), ["billing"]);
    api.post(&format!("correlations/{again}/rerun"), json!({})).await.refused(403, "may not see");
    api.token("books").post(&format!("correlations/{again}/rerun"), json!({})).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_caller_does_not_rerun_what_somebody_else_has_published() {
    let flock = shop().await;
    let api = Client::new(staffed(flock.clone()).router());
    api.token("root").sync(order_in("c", 1)).await;
    api.token("acme").post("correlations/c/rerun", json!({})).await.refused(403, "somebody else has published");
    api.token("root").post("correlations/c/rerun", json!({})).await.ok();

    let application = Application::builder(builder()).build().await.unwrap();
    let payment: Payment = serde_json::from_value(json!({ "parts": null })).unwrap();
    let _response = application.start(payment).principal("ada").await.unwrap();
    application.flock().run_until_idle().await.unwrap();
    let payment = application.flock().get_by_type::<Payment>().await.unwrap().remove(0);
    let api = Client::new(staffed(application.flock().clone()).router());
    let path = format!("correlations/{}/rerun", payment.correlation_id());
    api.token("books").post(&path, json!({})).await.refused(403, "somebody else has published");
}

#[tokio::test(start_paused = true)]
async fn retry_goes_on_with_a_rerun_that_has_stopped_between_two_turns() {
    let flock = shop().await;
    let root = Client::new(staffed(flock.clone()).router()).token("root");
    for item in ["slow", "tea"] {
        flock.publish(Order { item: item.into(), quantity: 1 }).correlation_id("c").await.unwrap();
        flock.wait("c").await.unwrap();
    }
    tokio::time::timeout(Duration::from_secs(1), flock.rerun("c").into_future()).await.unwrap_err();
    flock.run_until_idle().await.unwrap();
    let again = flock.get_by_type::<Order>().await.unwrap()[2].correlation_id().clone();

    root.post(&format!("correlations/{again}/retry"), json!({})).await.ok();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_in_cascade::<Invoice>(&again).await.unwrap().len(), 2);
    root.post(&format!("correlations/{again}/retry"), json!({})).await.refused(409, "no such failed run");
}
