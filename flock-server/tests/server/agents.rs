use serde_json::json;

use crate::shop::*;

#[tokio::test]
async fn agents_are_listed_as_python_flock_does() {
    let agents = &Client::new(staffed(shop().await).router()).get("agents").await.ok()["agents"];
    assert_eq!((text(&agents[0]["description"]), &agents[0]["outputs"]), ("Prices an order.", &json!(["Invoice"])));
    assert_eq!(agents[2]["subscriptions"][0]["types"], json!(["Invoice", "Payment"]));
}

#[tokio::test(start_paused = true)]
async fn a_run_happens_once_stores_nothing_and_keeps_hidden_outputs() {
    let api = Client::new(staffed(shop().await).router());
    let (root, run) = (api.token("root"), |inputs| json!({ "inputs": inputs }));
    let outputs = api.post("agents/billing/run", run(json!([order("tea", 4)]))).await.ok();
    assert_eq!(each(&outputs["artifacts"], "/payload/total"), "12");
    let (invoice, payment) = (json!({ "type": "Invoice", "payload": { "total": 1 } }), json!({ "type": "Payment" }));
    api.post("agents/shipping/run", run(json!([payment, invoice]))).await.refused(403, "only the operator");
    assert_eq!(
        each(&root.post("agents/shipping/run", run(json!([payment, invoice]))).await.ok()["artifacts"], "/type"),
        "Parcel"
    );
    root.post("agents/shipping/run", run(json!([payment]))).await.refused(400, "takes 1 Invoice and 1 Payment");
    api.post("agents/billing/run", run(json!([order("tea", 0)]))).await.refused(400, "quantity");
    api.post("agents/billing/run", run(json!([order("flaky", 1)])))
        .await
        .refused(424, "Agent execution failed: cannot");
    api.post("agents/nobody/run", json!({})).await.refused(404, "no agent named");
    assert_eq!(root.get("artifacts").await.ok()["items"], json!([]));

    api.token("acme")
        .post("agents/billing/run", json!({ "inputs": [order("tea", 1)], "publish_outputs": true }))
        .await
        .ok();
    assert_eq!(each(&root.get("artifacts").await.ok()["items"], "/visibility/tenant_id"), "acme");
}

#[tokio::test]
async fn a_run_does_not_return_what_its_caller_may_not_see() {
    #[flock_core::agent(consumes(Payment), publishes(Order, visibility = Labelled("finance")))]
    async fn refund(_: &Payment) -> Order {
        Order { item: "secret".to_owned(), quantity: 1 }
    }

    let api = Client::new(staffed(flock_core::Flock::builder().agent(refund).build().await.unwrap()).router());
    let run = json!({ "inputs": [{ "type": "Payment" }] });
    assert_eq!(api.post("agents/refund/run", run.clone()).await.ok()["artifacts"], json!([]));
    assert_eq!(
        each(&api.token("books").post("agents/refund/run", run).await.ok()["artifacts"], "/payload/item"),
        "secret"
    );
}

#[tokio::test]
async fn an_optional_input_is_listed_as_one_and_a_run_may_go_without() {
    #[flock_core::agent(consumes(Invoice, maybe(Payment), deadline = "1h"))]
    async fn reminder(_: &Invoice, _: Option<&Payment>) {}

    let flock = flock_core::Flock::builder().agent(reminder).build().await.unwrap();
    let api = Client::new(staffed(flock).router()).token("root");
    let optional = &api.get("agents").await.ok()["agents"][0]["subscriptions"][0]["inputs"][1];
    assert_eq!((text(&optional["rule"]), text(&optional["notes"][0])), ("maybe", "maybe, within 1h"));

    let (invoice, payment) = (json!({ "type": "Invoice", "payload": { "total": 1 } }), json!({ "type": "Payment" }));
    api.post("agents/reminder/run", json!({ "inputs": [invoice] })).await.ok();
    let twice = api.post("agents/reminder/run", json!({ "inputs": [invoice, payment, payment] })).await;
    twice.refused(400, "takes 1 Invoice and at most 1 Payment");
}
