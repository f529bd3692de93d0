use std::time::Duration;

use axum::http::request::Parts;
use axum::routing::get;
use axum::{Extension, Router};
use flock_core::store::MemoryBackend;
use flock_core::{Decision, Flock, Visibility, agent, decision};
use flock_server::{Identity, Server};
use serde_json::json;

use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn another_tenants_work_changes_no_reply() {
    for builder in [builder(), builder().store(MemoryBackend::new())] {
        let api = Client::new(staffed(builder.build().await.unwrap()).router());
        let paths = [
            "artifacts?embed_meta=true",
            "artifacts/summary",
            "agents/billing/history-summary",
            "runs",
            "runs?state=running&state=failed",
            "ids/slow",
            "activity",
            "correlations/flaky/status",
            "correlations/slow/status",
            "/metrics",
        ];
        let read_all = async |token| {
            let mut replies = Vec::new();
            for path in paths {
                replies.push(api.token(token).get(path).await.text);
            }
            replies
        };
        api.sync(order("tea", 2)).await;
        let (globex, acme) = (read_all("globex").await, read_all("acme").await);

        let mut id = String::new();
        for item in ["flaky", "slow"] {
            let own = json!({ "visibility": { "kind": "Tenant", "tenant_id": "acme" }, "correlation_id": item, "timeout": 1 });
            id = text(&api.token("acme").sync(with(order(item, 2), own)).await["id"]).to_owned();
        }
        assert_eq!(read_all("globex").await, globex);
        assert!(read_all("acme").await.iter().zip(&acme).filter(|(now, before)| now == before).count() <= 1);

        let globex = api.token("globex");
        for path in [
            format!("artifacts/{id}"),
            format!("artifacts/{id}/lineage"),
            format!("artifacts/{id}/explain"),
            format!("artifacts?after={id}"),
        ] {
            assert_eq!(globex.get(&path).await.text, globex.get("artifacts/none").await.text);
        }
        globex.send("POST", "correlations/slow/cancel", ()).await.refused(404, "no cascade");
        globex.send("POST", "correlations/flaky/retry", ()).await.refused(404, "no cascade");
        api.post("artifacts", json!({ "type": "Payment", "correlation_id": "slow" }))
            .await
            .refused(403, "into a cascade");
        let later = json!({ "kind": "After", "ttl": "PT1S", "then": { "kind": "Tenant", "tenant_id": "acme" } });
        globex.post("artifacts", json!({ "type": "Payment", "visibility": later })).await.refused(403, "to another");
    }
}

#[tokio::test(start_paused = true)]
async fn labels_names_and_embargoes_hold_within_a_cascade() {
    let api = Client::new(staffed(shop().await).router());
    let outcome = api.sync(with(order("tea", 7), json!({ "correlation_id": "c" }))).await;
    assert_eq!(each(&outcome["artifacts"], "/type"), "shop.Order Invoice");
    for (caller, count, outputs) in [(api.clone(), 2, 0), (api.token("books"), 3, 1)] {
        assert_eq!(caller.get("correlations/c/status").await.ok()["artifact_count"], count);
        assert_eq!(
            caller.get("runs?agent=auditor").await.ok()["items"][0]["outputs"].as_array().unwrap().len(),
            outputs
        );
    }

    let visibility = json!({ "kind": "After", "ttl": "PT1M", "then": { "kind": "Private", "agents": ["books"] } });
    let accepted = api.post("artifacts", json!({ "type": "Payment", "visibility": visibility })).await.ok();
    let path = format!("artifacts/{}", text(&accepted["id"]));
    assert_eq!(api.token("books").get(&path).await.status, 404);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!((api.token("books").get(&path).await.status, api.get(&path).await.status), (200, 404));
}

#[tokio::test]
async fn authentication_covers_the_api_and_a_users_routes_but_not_health_or_the_page() {
    let by_header = async |parts: Parts| Some(Identity::new(parts.headers.get("x-user")?.to_str().ok()?));
    let own =
        Router::new().route("/hello", get(async |Extension(it): Extension<Identity>| it.name().unwrap().to_owned()));
    let stamp =
        axum::middleware::map_response(async |response| ([("x-stamp", "yes")], response as axum::response::Response));
    let server = Server::new(shop().await).token("t", Identity::new("ada")).authenticate(by_header);
    let api = Client::new(server.routes(own).layer(stamp).router());
    for path in ["artifacts", "/metrics", "/openapi.json", "/ws", "/hello"] {
        for caller in [api.clone(), api.token("wrong"), api.token("")] {
            let answer = caller.get(path).await;
            assert!(
                answer.status == 401
                    && answer.headers["www-authenticate"] == "Bearer"
                    && answer.headers["x-stamp"] == "yes"
            );
        }
    }
    for path in ["/health", "/", "/docs", "/assets/main.js"] {
        assert_eq!(api.get(path).await.status, 200, "{path}");
    }
    assert_eq!(api.token("t").get("/hello").await.text, "ada");
    assert_eq!(api.header("x-user", "bo").get("me").await.ok()["name"], "bo");
    assert_eq!(Client::new(staffed(shop().await).router()).token("wrong").get("me").await.status, 401);
}

#[tokio::test]
async fn only_known_hosts_and_origins_get_in() {
    let server = Server::new(shop().await).allow_host("flock.test").allow_origin("https://app.test");
    let api = Client::new(server.router());
    for (host, status) in [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("127.0.0.1", 200),
        ("FLOCK.test", 200),
        ("evil.test", 403),
        ("localhost.evil.test", 403),
    ] {
        assert_eq!(api.header("host", host).get("/health").await.status, status, "{host}");
    }
    let api = api.header("host", "localhost:1");
    for (origin, status) in
        [("http://localhost:1", 200), ("https://app.test", 200), ("http://localhost:2", 403), ("null", 403)]
    {
        assert_eq!(api.header("origin", origin).post("artifacts", order("tea", 1)).await.status, status, "{origin}");
    }
    let preflight = api.header("origin", "https://app.test").header("access-control-request-method", "POST");
    assert_eq!(
        preflight.send("OPTIONS", "artifacts", ()).await.headers["access-control-allow-origin"],
        "https://app.test"
    );
}

#[tokio::test]
async fn the_pages_can_be_left_out() {
    assert_eq!(Client::new(Server::new(shop().await).dashboard(false).router()).get("/").await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn what_a_tenant_publishes_stays_its_own_unless_it_says_otherwise() {
    let api = Client::new(staffed(shop().await).router());
    let (acme, globex, public) =
        (api.token("acme"), api.token("globex"), json!({ "visibility": { "kind": "Public" } }));
    assert_eq!(each(&acme.sync(order("tea", 1)).await["artifacts"], "/visibility/tenant_id"), "acme acme");
    assert_eq!(globex.get("artifacts").await.ok()["items"], json!([]));

    let payment = json!({ "type": "Payment" });
    acme.post("artifacts", payment.clone()).await.refused(400, "which no agent that consumes `Payment` serves");
    acme.post("artifacts", with(payment, public)).await.ok();
    assert_eq!(each(&globex.get("artifacts").await.ok()["items"], "/type"), "Payment");
}

#[tokio::test(start_paused = true)]
async fn an_explanation_does_not_give_away_a_hidden_answer() {
    /// Is it a fraud?
    #[decision]
    struct Fraud;
    #[agent(consumes(Order, Payment), decides(Fraud), labels("finance"))]
    async fn judge(order: &Order, _: &Payment) -> Decision<Fraud> {
        Decision::new([(if order.quantity == 1 { Fraud::YES } else { Fraud::NO }, 1.0)])
    }
    #[agent(consumes(Order, when(Fraud::YES)), labels("finance"))]
    async fn police(_: &Order) {
        std::future::pending().await
    }

    let flock = Flock::builder().agent(judge).agent(police).build().await.unwrap();
    let api = Client::new(staffed(flock.clone()).router());
    for (id, quantity) in [("fraud", 1), ("honest", 2)] {
        flock.publish(Order { item: "tea".into(), quantity }).id(id).await.unwrap();
        let payment = flock.publish_json("Payment", json!({})).reply_to(id);
        payment.visibility(Visibility::labelled(["finance"])).await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    for (caller, id, says) in [
        (api.token("books"), "fraud", "the run has not ended"),
        (api.clone(), "fraud", "police has no answer to Fraud"),
        (api.clone(), "honest", "police has no answer to Fraud"),
    ] {
        let answer = caller.get(&format!("artifacts/{id}/explain")).await;
        assert!(answer.text.contains(says), "{}", answer.text);
        assert_eq!(answer.text.contains("police fired"), says == "the run has not ended", "{}", answer.text);
    }
}

#[tokio::test]
async fn a_strict_caller_is_not_taken_for_anonymous() {
    let api = Client::new(Server::new(shop().await).router());
    let strict = api.header("prefer", "return=minimal, handling=strict");
    strict.token("stale").get("me").await.refused(401, "valid token");
    assert_eq!(strict.get("me").await.ok()["name"], json!(null));
    assert_eq!(api.token("meant-for-a-proxy").get("me").await.ok()["name"], json!(null));
}
