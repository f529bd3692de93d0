//! The server's checks, and the sessions of 2025-11-25.

use std::time::Duration;

use axum::body::to_bytes;
use flock_core::CascadeState::{Active, Cancelled};
use flock_server::{Identity, Server};
use serde_json::json;
use tokio::time::sleep;

use super::calls::order;
use super::client::*;
use super::office::{office, states};

#[tokio::test(start_paused = true)]
async fn the_checks_and_limits_of_the_server_hold() {
    let (flock, _) = office().await;
    let server = Server::new(flock.clone()).token("acme", Identity::new("acme")).max_body_bytes(1000);
    let router = server.allow_host("flock.test").allow_origin("https://app.test").mcp("/mcp").router();
    for revision in REVISIONS {
        let client = Client::new(&router, revision, Some("acme")).await;
        let params = |item: &str| json!({ "name": "office_order", "arguments": order(item, 1) });
        let call = |item: &str| json!({ "id": 1, "method": "tools/call", "params": params(item) });
        assert_eq!(Client { token: None, ..client.clone() }.post(call("tea")).await.status(), 401);
        assert_eq!(Client { token: Some("wrong"), ..client.clone() }.post(call("tea")).await.status(), 401);
        assert_eq!(client.post(call(&"tea".repeat(1000))).await.status(), 413);
        assert_eq!(client.send(client.http("POST").header("origin", "https://other.test"), "{}").await.status(), 403);
        for body in ["", "{", "[]", &"[".repeat(900)] {
            assert!(client.send(client.http("POST"), body.to_owned()).await.status().is_client_error(), "{body}");
        }
    }
    assert_eq!(states(&flock).await, []);

    let client = Client::new(&router, WITH_SESSIONS, Some("acme")).await;
    for (host, status) in [("other.test", 403), ("flock.test", 200)] {
        let mut request = client.http("GET");
        request.headers_mut().unwrap().insert("host", host.parse().unwrap());
        assert_eq!(client.send(request, ()).await.status(), status);
    }
    let from_page = |method| client.http(method).header("origin", "https://app.test");
    let preflight = client.send(from_page("OPTIONS").header("access-control-request-method", "DELETE"), ()).await;
    assert!(preflight.headers()["access-control-allow-methods"].to_str().unwrap().contains("DELETE"));
    let stream = client.send(from_page("GET"), ()).await;
    assert!(stream.headers()["access-control-expose-headers"].to_str().unwrap().contains("mcp-session-id"));
}

#[tokio::test(start_paused = true)]
async fn a_session_is_unknown_to_other_callers() {
    let (flock, router) = office().await;
    let owner = Client::new(&router, WITH_SESSIONS, Some("acme")).await;
    let mut reply = owner.start_call("office_order", order("slow", 1));
    reply.next().await;
    for token in [None, Some("globex"), Some("root")] {
        let other = Client { token, ..owner.clone() };
        let cancel = json!({ "method": "notifications/cancelled", "params": { "requestId": reply.id } });
        assert_eq!(other.post(cancel).await.status(), 404);
        assert_eq!(other.send(other.http("GET").header("last-event-id", "0/0"), ()).await.status(), 404);
        assert_eq!(other.send(other.http("DELETE"), ()).await.status(), 404);
    }
    sleep(Duration::from_secs(60)).await;
    assert_eq!(states(&flock).await, [Active]);

    assert!(owner.send(owner.http("DELETE"), ()).await.status().is_success());
    sleep(Duration::from_secs(1)).await;
    assert_eq!(states(&flock).await, [Cancelled]);
    assert_eq!(owner.post(json!({ "id": 1, "method": "ping" })).await.status(), 404);
}

#[tokio::test(start_paused = true)]
async fn a_call_outlasts_a_lost_connection_but_not_its_client() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    client.start_call("office_order", order("slow", 1)).next().await;
    sleep(Duration::from_secs(5)).await;
    let resumed = client.send(client.http("GET").header("last-event-id", "0/0"), ()).await;
    let events = to_bytes(resumed.into_body(), usize::MAX).await.unwrap();
    assert!(String::from_utf8_lossy(&events).contains(r#""Invoice":[{"total":3}]"#));

    client.start_call("office_order", order("slow", 1)).next().await;
    sleep(Duration::from_secs(20)).await;
    assert_eq!(states(&flock).await[1], Cancelled);
}

#[tokio::test(start_paused = true)]
async fn one_caller_cannot_take_all_sessions_and_idle_ones_make_room() {
    let (_flock, router) = office().await;
    let client = Client { session: None, ..Client::new(&router, WITH_SESSIONS, None).await };
    for _ in 1..5_000 {
        assert_eq!(client.initialize().await.status(), 200);
    }
    assert_eq!(client.initialize().await.status(), 503);
    assert_eq!(Client { token: Some("books"), ..client.clone() }.initialize().await.status(), 200);
    outputs(&Client::new(&router, STATELESS, None).await.call("office_order", order("tea", 1)).await);
    sleep(Duration::from_secs(310)).await;
    assert_eq!(client.initialize().await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_ends_every_stream_and_lets_calls_finish() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    let listening = client.send(client.http("GET"), ()).await;
    let mut running = client.start_call("office_order", order("slow", 1));
    let mut asking = client.start_call("draft", json!({ "value": "a" }));
    assert_eq!(asking.next_of_note().await["method"], "elicitation/create");

    flock.shutdown().await.unwrap();
    to_bytes(listening.into_body(), usize::MAX).await.unwrap();
    outputs(&running.next_of_note().await["result"]);
    assert_eq!(asking.next_of_note().await["result"]["isError"], true);
    assert!(!states(&flock).await.contains(&Cancelled));
}
