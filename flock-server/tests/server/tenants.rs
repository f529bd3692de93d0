//! Each tenant has its own correlation ids.

use flock_core::store::MemoryBackend;
use flock_core::{Flock, agent};
use serde_json::{Value, json};

use crate::shop::*;

fn into(cascade: &str, body: Value) -> Value {
    with(body, json!({ "correlation_id": cascade }))
}

fn public(body: Value) -> Value {
    with(body, json!({ "visibility": { "kind": "Public" } }))
}

#[tokio::test(start_paused = true)]
async fn two_tenants_use_one_id_at_once_and_neither_can_tell() {
    for builder in [builder(), builder().store(MemoryBackend::new())] {
        let api = Client::new(staffed(builder.build().await.unwrap()).router());
        let (acme, globex) = (api.token("acme"), api.token("globex"));
        let slow = |quantity| into("order-1", order("slow", quantity));
        let accepted = tokio::join!(acme.post("artifacts", slow(1)), globex.post("artifacts", slow(5)));
        assert_eq!([accepted.0, accepted.1].map(|it| it.ok()["correlation_id"].clone()), ["order-1"; 2]);

        for (tenant, quantity) in [(&acme, "1"), (&globex, "5")] {
            let found = tenant.get("artifacts?correlation_id=order-1").await.ok();
            assert_eq!(each(&found["items"], "/payload/quantity"), quantity);
            assert_eq!(tenant.get("correlations/order-1/status").await.ok()["active_runs"], 1);
        }
        assert_eq!(acme.send("POST", "correlations/order-1/cancel", ()).await.ok()["state"], "cancelled");
        acme.post("artifacts", slow(1)).await.refused(409, "`order-1` was cancelled");

        let outcome = globex.sync(into("order-1", order("tea", 1))).await;
        assert_eq!((text(&outcome["correlation_id"]), text(&outcome["state"])), ("order-1", "completed"));
        assert_eq!(
            each(&globex.get("runs?correlation_id=order-1").await.ok()["items"], "/correlation_id"),
            "order-1 order-1"
        );
        assert_eq!(globex.get("artifacts/summary?correlation_id=order-1").await.ok()["summary"]["total"], 4);

        globex.post("artifacts", slow(5)).await.ok();
        let cancelled = globex.send("POST", "correlations/order-1/cancel", ()).await;
        let refused = globex.post("artifacts", slow(5)).await;
        refused.refused(409, "`order-1` was cancelled");
        for answer in [cancelled, refused, globex.get("artifacts?embed_meta=true").await, globex.get("runs").await] {
            assert!(!answer.text.contains('~'), "{}", answer.text);
        }
        let all = api.token("root").get("artifacts?type=Order&limit=2").await.ok();
        assert_eq!(each(&all["items"], "/correlation_id"), "order-1 ~globex~order-1");
    }
}

#[tokio::test(start_paused = true)]
async fn no_caller_can_take_an_id_from_a_tenant() {
    let api = Client::new(staffed(shop().await).router());
    let (acme, globex) = (api.token("acme"), api.token("globex"));
    api.post("artifacts", into("~globex~c", order("tea", 1))).await.refused(400, "reserved");
    for (caller, cascade) in [(&api, "a"), (&acme, "b"), (&acme, "c"), (&acme, "~globex~c")] {
        caller.post("artifacts", into(cascade, public(order("slow", 1)))).await.ok();
        globex.send("POST", &format!("correlations/{cascade}/cancel"), ()).await.refused(404, "no cascade");
        caller.send("POST", &format!("correlations/{cascade}/cancel"), ()).await.ok();
    }
    for cascade in ["a", "b", "c"] {
        let outcome = globex.sync(into(cascade, order("tea", 1))).await;
        assert_eq!(each(&outcome["artifacts"], "/correlation_id"), format!("{cascade} {cascade}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_may_join_what_the_program_has_begun_in_public_and_repeat_a_publish() {
    let flock = shop().await;
    flock.publish(Order { item: "tea".into(), quantity: 2 }).correlation_id("common").await.unwrap();
    let api = Client::new(staffed(flock.clone()).router());
    let paid = api.token("acme").sync(into("common", public(json!({ "type": "Payment" })))).await;
    assert_eq!(each(&paid["artifacts"], "/type"), "Payment Parcel");

    api.token("acme").sync(into("c", order("tea", 1))).await;
    let mut ids = Vec::new();
    // A second server has forgotten the reply.
    for _ in 0..2 {
        let globex = Client::new(staffed(flock.clone()).router()).token("globex").header("x-idempotency-key", "k");
        ids.push(globex.post("artifacts", into("c", order("tea", 1))).await.ok()["id"].clone());
    }
    assert_eq!(ids[0], ids[1]);
}

#[tokio::test(start_paused = true)]
async fn another_tenant_can_answer_what_is_public_and_cannot_cancel_it() {
    let flock = shop().await;
    flock.publish(Order { item: "slow".into(), quantity: 1 }).correlation_id("common").await.unwrap();
    let api = Client::new(staffed(flock).router());
    let (acme, globex) = (api.token("acme"), api.token("globex"));
    acme.post("artifacts", into("common", order("slow", 1))).await.ok();
    let offer = acme.post("artifacts", public(order("slow", 1))).await.ok();
    for cascade in ["common", text(&offer["correlation_id"])] {
        globex.send("POST", &format!("correlations/{cascade}/cancel"), ()).await.refused(404, "no cascade");
    }

    let offer = acme.post("artifacts", into("c", public(order("slow", 1)))).await.ok();
    globex.post("artifacts", with(order("slow", 1), json!({ "reply_to": offer["id"] }))).await.ok();
    globex.post("artifacts", into("c", order("slow", 1))).await.ok();
    for cascade in ["common", "c"] {
        assert_eq!(acme.send("POST", &format!("correlations/{cascade}/cancel"), ()).await.ok()["state"], "cancelled");
    }
    assert_eq!(globex.get("correlations/c/status").await.ok()["state"], "active");
    assert_eq!(globex.get("correlations/~globex~c/status").await.ok()["state"], "not_found");
}

#[tokio::test(start_paused = true)]
async fn a_caller_goes_on_with_a_cascade_that_it_began_and_may_not_read() {
    for builder in [builder(), builder().store(MemoryBackend::new())] {
        let api = Client::new(staffed(builder.build().await.unwrap()).router());
        let private = json!({ "visibility": { "kind": "Private", "agents": ["billing"] } });
        let sealed = into("c", with(order("slow", 1), private));
        for _ in 0..2 {
            api.token("books").post("artifacts", sealed.clone()).await.ok();
        }
        api.post("artifacts", sealed).await.refused(403, "into a cascade");
        api.token("books").send("POST", "correlations/c/cancel", ()).await.ok();
    }
}

#[tokio::test(start_paused = true)]
async fn what_any_agent_makes_of_a_tenants_input_stays_with_it_when_it_is_run_directly() {
    #[agent(consumes(Order), publishes(Order))]
    async fn echo(order: Order) -> Order {
        order
    }
    let api = Client::new(staffed(Flock::builder().agent(echo).build().await.unwrap()).router());
    let body = json!({ "inputs": [order("tea", 1)], "publish_outputs": true });
    let outputs = api.token("acme").post("agents/echo/run", body).await.ok();
    assert_eq!(each(&outputs["artifacts"], "/visibility/tenant_id"), "acme");
    assert_eq!(api.token("globex").get("artifacts").await.ok()["items"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_status_has_what_is_withheld_for_those_who_may_see_it() {
    let api = Client::new(staffed(shop().await).router());
    let outcome = api.token("acme").sync(into("c", order("tea", 1))).await;
    let status = api.token("acme").get("correlations/c/status").await.ok();
    assert_eq!(status["withheld"][0]["consumers"], json!(["auditor", "shipping"]));
    let explain = format!("artifacts/{}/explain", text(&outcome["artifacts"][1]["id"]));
    assert_eq!(each(&api.token("acme").get(&explain).await.ok()["explanations"], "/withheld"), "true true");

    let secret = json!({ "type": "Payment", "visibility": { "kind": "Labelled", "required_labels": ["finance"] } });
    api.sync(into("open", order("tea", 1))).await;
    api.sync(into("open", secret)).await;
    for (caller, types) in [(api.clone(), ""), (api.token("books"), "Payment")] {
        assert_eq!(each(&caller.get("correlations/open/status").await.ok()["withheld"], "/type"), types);
    }
}
