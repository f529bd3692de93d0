//! A flock whose work is done two workflows deep.

use flock_core::{Ctx, Flock, FlockBuilder, agent, flock_type, workflow};
use serde_json::{Value, json};

use crate::shop::{Client, each, staffed, text, with};

mod inner {
    use flock_core::{BoxError, Ctx, agent, flock_type, workflow};

    #[flock_type]
    pub(super) struct Order(pub(super) u32);

    #[flock_type]
    struct Net(u32);

    #[flock_type]
    struct Offer(u32);

    #[flock_type]
    struct Verdict(bool);

    /// The flock has another type of this name.
    #[flock_type]
    pub(super) struct Price(pub(super) u32);

    /// It cannot price 13 or 14, and asks a person about 7.
    #[agent(consumes(Order), publishes(Net), asks(Offer -> Verdict))]
    async fn net(order: &Order, ctx: Ctx) -> Result<Net, BoxError> {
        match order.0 {
            13 | 14 => Err(format!("no price for {}", order.0).into()),
            7 if !ctx.ask(Offer(700)).await?.0 => Ok(Net(0)),
            items => Ok(Net(100 * items)),
        }
    }

    #[agent(consumes(Net), publishes(Price))]
    async fn gross(amount: &Net) -> Price {
        Price(amount.0 + 1)
    }

    #[workflow(inputs(Order), agents(net, gross), outputs(Price))]
    struct Pricing;

    #[agent(consumes(Order), publishes(Price), workflow = Pricing, delegates)]
    struct Pricer;

    #[workflow(inputs(Order), agents(Pricer), outputs(Price))]
    pub(super) struct Shop;
}

#[flock_type]
struct Basket(u32);

#[flock_type]
struct Price {
    cents: u32,
}

/// It handles the failure of 13.
#[agent(consumes(Basket), publishes(Price), calls(inner::Shop), per_tenant, delegates)]
async fn buyer(basket: &Basket, ctx: Ctx) -> flock_core::Result<Price> {
    let price: inner::Price = match ctx.call(inner::Shop, inner::Order(basket.0)).await {
        Err(_) if basket.0 == 13 => inner::Price(0),
        outcome => outcome?,
    };
    Ok(Price { cents: price.0 })
}

#[workflow(inputs(Basket), agents(buyer), outputs(Price))]
struct Mall;

const NET: &str = "buyer/Shop/pricer/net";

/// It has no workflow of its own, and so takes any of its types.
pub(crate) fn mall_builder() -> FlockBuilder {
    Flock::builder().agent(buyer)
}

pub(crate) async fn mall() -> Flock {
    mall_builder().build().await.unwrap()
}

async fn client() -> Client {
    Client::new(staffed(mall().await).router())
}

fn basket(items: u32, cascade: &str) -> Value {
    json!({ "type": "Basket", "payload": items, "correlation_id": cascade })
}

#[tokio::test]
async fn inner_agents_are_listed_under_their_caller_and_cannot_be_run_or_fed() {
    for flock in [mall().await, Mall::builder().build().await.unwrap().into()] {
        let client = Client::new(staffed(flock).router()).token("root");
        let agents = &client.get("agents").await.ok()["agents"];
        assert_eq!(each(agents, "/name"), "buyer");
        let shop = &agents[0]["workflows"][0];
        assert_eq!((text(&shop["name"]), &*each(&shop["agents"], "/name")), ("Shop", "buyer/Shop/pricer"));
        let innermost = &shop["agents"][0]["workflows"][0]["agents"];
        assert_eq!(each(innermost, "/name"), format!("{NET} buyer/Shop/pricer/gross"));

        let types = &client.get("types").await.ok()["types"];
        assert_eq!(each(types, "/name"), "Basket Price WorkflowError");
        assert!(types[1]["schema"]["properties"]["cents"].is_object());
        for name in ["Order", "Net", "Verdict"] {
            client.post("artifacts", json!({ "type": name, "payload": 1 })).await.refused(400, "no type named");
        }
        let run = format!("agents/{}/run", NET.replace('/', "%2F"));
        client.post(&run, json!({})).await.refused(400, "which `buyer/Shop/pricer` calls");
        let outputs = client.post("agents/buyer/run", json!({ "inputs": [{ "type": "Basket", "payload": 2 }] })).await;
        assert_eq!(each(&outputs.ok()["artifacts"], "/payload/cents"), "201");

        let document = client.get("/openapi.json").await.ok();
        let runnable = &document["paths"]["/api/v1/agents/{name}/run"]["post"]["parameters"][0]["schema"]["enum"];
        assert_eq!(*runnable, json!(["buyer"]));
        assert!(document["components"]["schemas"]["payload.Net"].is_null());
    }
}

#[tokio::test]
async fn inner_artifacts_are_no_results_and_say_whose_they_are() {
    let client = client().await;
    let outcome = client.sync(basket(2, "c")).await;
    client.sync(basket(3, "other")).await;
    assert_eq!(each(&outcome["artifacts"], "/produced_by"), "external buyer");
    assert!(outcome["artifacts"][1].get("inner").is_none());
    assert_eq!(each(&client.get("artifacts?type=Price").await.ok()["items"], "/payload/cents"), "201 301");
    assert_eq!(client.get("artifacts/summary").await.ok()["summary"]["by_type"], json!({ "Basket": 2, "Price": 2 }));
    assert!(client.get("/metrics").await.text.contains("flock_artifacts_total{type=\"Price\"} 2\n"));

    let all = client.get("artifacts?correlation_id=c&with_inner=true").await.ok()["items"].take();
    assert_eq!(each(&all, "/type"), "Basket Order Order Net Price Price Price");
    let inner = Value::from(&all.as_array().unwrap()[1..6]);
    assert_eq!(each(&inner, "/inner/outermost_correlation_id"), "c c c c c");
    assert_eq!(each(&inner, "/inner/caller"), "buyer buyer/Shop/pricer buyer/Shop/pricer buyer/Shop/pricer buyer");
    let lineage = client.get(&format!("artifacts/{}/lineage", text(&all[6]["id"]))).await.ok();
    assert_eq!(lineage["items"].as_array().unwrap().len(), 7);

    let runs = client.get("runs?correlation_id=c").await.ok()["items"].take();
    assert_eq!(each(&runs, "/agent"), format!("buyer buyer/Shop/pricer buyer/Shop/pricer/gross {NET}"));
    assert_eq!(
        (&runs[1]["inner"]["caller_run_id"], &runs[2]["inner"]["caller_run_id"]),
        (&runs[0]["id"], &runs[1]["id"])
    );

    let explained = client.get(&format!("artifacts/{}/explain", text(&all[2]["id"]))).await.ok();
    assert_eq!(each(&explained["explanations"], "/text"), format!("{NET} fired on this Order, and succeeded"));
    let history = client.get("agents/buyer%2FShop%2Fpricer/history-summary?correlation_id=c").await.ok();
    assert_eq!(history["summary"]["produced"]["by_type"], json!({ "Price": 1 }));
    assert_eq!(history["summary"]["consumed"]["by_type"], json!({ "Order": 1 }));
}

#[tokio::test]
async fn the_events_of_one_publish_have_inner_artifacts_only_on_request() {
    let client = client().await;
    for (query, prices) in [("", 1), ("?with_inner=true", 3)] {
        let events = client.post(&format!("artifacts/stream{query}"), json!({ "type": "Basket", "payload": 1 })).await;
        assert_eq!(events.text.matches(r#""type":"Price""#).count(), prices, "{}", events.text);
        assert_eq!(events.text.matches(r#""for_person":false"#).count(), 2);
    }
}

#[tokio::test]
async fn an_inner_failure_counts_only_if_its_caller_fails_and_then_once() {
    let client = client().await;
    assert_eq!(client.sync(basket(13, "handled")).await["state"], "completed");
    assert_eq!(client.get("correlations/handled/status").await.ok()["error_count"], 0);
    assert_eq!(client.get("runs?failed=true").await.ok()["items"], json!([]));
    let inside = client.get(&format!("runs?failed=true&agent={NET}")).await.ok();
    assert_eq!(each(&inside["items"], "/failure/message"), "no price for 13");

    assert_eq!(client.sync(basket(14, "unhandled")).await["state"], "failed");
    assert_eq!(each(&client.get("correlations/unhandled/status").await.ok()["failures"], "/agent"), "buyer");
    assert_eq!(each(&client.get("runs?failed=true").await.ok()["items"], "/agent"), "buyer");
    let metrics = client.get("/metrics").await.text;
    let failed = Vec::from_iter(metrics.lines().filter(|line| line.contains("outcome=\"failed\"")));
    assert_eq!(failed, ["flock_runs_total{agent=\"buyer\",outcome=\"failed\"} 1"]);
    assert!(metrics.contains(&format!("{{agent=\"{NET}\",outcome=\"failed_inside\"}} 2\n")));

    let call = text(&inside["items"][0]["correlation_id"]);
    client.post(&format!("correlations/{call}/retry"), json!({})).await.refused(409, "retry the run that has called");
    client.post(&format!("correlations/{call}/rerun"), json!({})).await.refused(409, "the cascade of its caller");
}

#[tokio::test]
async fn a_question_inside_is_one_of_the_outer_cascade_and_keeps_others_from_a_rerun() {
    let acme = client().await.token("acme");
    let outcome = acme.sync(basket(7, "c")).await;
    assert_eq!((text(&outcome["state"]), &*each(&outcome["questions"], "/agent")), ("waiting", NET));
    let question = &acme.get("inbox?correlation_id=c").await.ok()["items"][0];
    assert_eq!(question["subject"]["inner"]["outermost_correlation_id"], "c");
    let answer = acme.post(&format!("inbox/{}/answer", text(&question["id"])), json!({ "payload": true })).await.ok();
    assert_eq!(answer["inner"]["caller"], "buyer/Shop/pricer");

    acme.sync(basket(1, "c")).await;
    assert_eq!(acme.get("artifacts?type=Price").await.ok()["pagination"]["total"], 2);
    acme.post("correlations/c/rerun", json!({})).await.refused(403, "has an answer");
}

#[tokio::test]
async fn only_its_own_tenant_sees_or_cancels_a_call_and_nobody_publishes_into_it() {
    let client = client().await;
    let (acme, globex) = (client.token("acme"), client.token("globex"));
    globex.sync(basket(1, "c")).await;
    let question = acme.sync(basket(7, "c")).await["questions"][0].take();
    assert_eq!(question["subject"]["inner"]["outermost_correlation_id"], "c");
    let call = text(&question["correlation_id"]);
    for outsider in [&globex, &client] {
        assert_eq!(outsider.get(&format!("correlations/{call}/status")).await.ok()["state"], "not_found");
        assert_eq!(outsider.get("artifacts?with_inner=true&type=Offer").await.ok()["items"], json!([]));
        outsider.post(&format!("correlations/{call}/cancel"), json!({})).await.refused(404, "");
    }
    for anybody in [&acme, &globex, &client.token("root")] {
        anybody.post("artifacts", basket(1, call)).await.refused(400, "takes no publishes");
    }
    let reply = json!({ "type": "Basket", "payload": 1, "reply_to": question["id"] });
    acme.post("artifacts", reply).await.refused(400, "takes no publishes");

    let cancelled = acme.post(&format!("correlations/{call}/cancel"), json!({})).await.ok();
    assert_eq!((text(&cancelled["state"]), text(&cancelled["inner"]["caller"])), ("cancelled", "buyer/Shop/pricer"));
    assert_eq!(acme.sync(basket(1, "c")).await["state"], "failed");
}

#[tokio::test]
async fn a_call_in_public_is_cancelled_only_by_the_owner_of_its_cascade() {
    let client = client().await;
    let acme = client.token("acme");
    let outcome = acme.sync(with(basket(7, "c"), json!({ "visibility": { "kind": "Public" } }))).await;
    let cancel = format!("correlations/{}/cancel", text(&outcome["questions"][0]["correlation_id"]));
    for outsider in [client.token("globex"), client.token("books"), client.clone()] {
        outsider.post(&cancel, json!({})).await.refused(404, "");
    }
    assert_eq!(acme.post(&cancel, json!({})).await.ok()["state"], "cancelled");
}
