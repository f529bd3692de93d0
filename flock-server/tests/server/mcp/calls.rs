//! Results, errors, progress and cancellation.

use std::time::Duration;

use flock_core::CascadeState::{Cancelled, Completed};
use flock_core::store::Query;
use flock_core::{Flock, Visibility, agent, flock_type};
use flock_server::Server;
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::client::*;
use super::office::{office, states};
use crate::shop::text;

pub(super) fn order(item: &str, quantity: u32) -> Value {
    json!({ "item": item, "quantity": quantity })
}

#[tokio::test(start_paused = true)]
async fn a_call_gives_the_outputs_that_its_caller_may_see() {
    for revision in REVISIONS {
        let (flock, router) = office().await;
        for (token, margins) in [(None, json!([])), (Some("books"), json!([4])), (Some("acme"), json!([]))] {
            let result = Client::new(&router, revision, token).await.call("office_order", order("tea", 4)).await;
            assert_eq!(*outputs(&result), json!({ "Invoice": [{ "total": 12 }], "Margin": margins, "Note": [] }));
        }
        assert_eq!(states(&flock).await, [Completed; 3]);
        let inputs = flock.query(Query::new().produced_by("external")).await.unwrap();
        assert_eq!(*inputs[2].visibility(), Visibility::tenant("acme"));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_at_once_each_get_their_own_outputs() {
    for revision in REVISIONS {
        let (_flock, router) = office().await;
        let client = Client::new(&router, revision, None).await;
        let results = join_all((20..=100).map(|quantity| client.call("office_order", order("tea", quantity)))).await;
        for (result, quantity) in results.iter().zip(20..) {
            assert_eq!(outputs(result)["Invoice"], json!([{ "total": quantity * 3 }]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_input_is_a_tool_error_that_names_its_field() {
    for revision in REVISIONS {
        let (flock, router) = office().await;
        let client = Client::new(&router, revision, None).await;
        for (name, arguments, cause) in [
            ("office_order", order("tea", 0), "`quantity`"),
            ("office_order", json!({ "quantity": 1 }), "item"),
            ("office_order", json!({ "item": "tea", "quantity": "x".repeat(100_000) }), "`quantity`"),
            ("draft", json!({ "text": "a" }), "the argument `value` is missing"),
            ("draft", json!({ "value": 3 }), "string"),
            ("complaint", json!({ "about": "tea" }), "no argument `about`"),
        ] {
            assert!(tool_error(&client.call(name, arguments).await, cause).len() < 3000);
        }
        let unknown = client.request("tools/call", json!({ "name": "invoice", "arguments": { "total": 1 } })).await;
        assert_eq!(unknown["error"]["code"], -32602);
        assert_eq!(states(&flock).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_names_the_agent_and_the_cascade_but_not_the_cause() {
    for revision in REVISIONS {
        let (flock, router) = office().await;
        let operator = Client::new(&router, revision, Some("root")).await;
        for item in ["broken", "cursed"] {
            let result = operator.call("office_order", order(item, 1)).await;
            let input = flock.query(Query::new().produced_by("external")).await.unwrap().pop().unwrap();
            assert!(tool_error(&result, "billing failed").contains(&input.correlation_id().to_string()));
            assert!(!result.to_string().contains("hunter2"), "{result}");
        }

        tool_error(&operator.call("office_order", order("tea", 13)).await, "audit failed");
        let result = Client::new(&router, revision, None).await.call("office_order", order("tea", 13)).await;
        assert!(!tool_error(&result, "failed").contains("audit"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_gate_that_can_never_fire_is_a_tool_error() {
    let (_flock, router) = office().await;
    let result = Client::new(&router, STATELESS, None).await.call("office_order", order("tea", 2)).await;
    tool_error(&result, "lacks Payment");
}

#[tokio::test(start_paused = true)]
async fn a_flock_that_is_full_or_has_shut_down_says_so() {
    #[flock_type]
    struct Job {}
    #[agent(consumes(Job))]
    async fn worker(_: &Job) {}

    let flock = Flock::builder().agent(worker).max_pending(1).build().await.unwrap();
    let client = Client::new(&Server::new(flock.clone()).mcp("/mcp").router(), STATELESS, None).await;
    flock.pause();
    flock.publish(Job {}).await.unwrap();
    tool_error(&client.call("job", json!({})).await, "try again later");
    flock.shutdown().await.unwrap();
    tool_error(&client.call("job", json!({})).await, "shut down");
}

#[tokio::test(start_paused = true)]
async fn progress_rises_and_tells_only_of_runs_that_the_caller_may_see() {
    for revision in REVISIONS {
        let (_flock, router) = office().await;
        let client = Client::new(&router, revision, None).await;
        let mut reply = client.start_call("office_order", order("slow", 13));
        let mut messages = Vec::new();
        let mut progress = 0.0;
        while let Some(notified) = reply.next().await.get("params") {
            assert!(notified["progress"].as_f64().unwrap() > progress);
            progress = notified["progress"].as_f64().unwrap();
            messages.push(text(&notified["message"]).to_owned());
        }
        // A client may give up on a call that is silent for a minute.
        assert!(messages.len() > 60, "{messages:?}");
        messages.dedup();
        assert_eq!(messages[..2], ["billing is running", "billing has finished"]);
        assert!(!messages.concat().contains("audit"), "{messages:?}");

        let unasked = json!({ "name": "office_order", "arguments": order("slow", 1) });
        assert!(client.start("tools/call", unasked).next().await["result"].is_object());
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_call_without_progress_is_never_silent_for_long() {
    let (_flock, router) = office().await;
    for revision in REVISIONS {
        let client = Client::new(&router, revision, None).await;
        let params = json!({ "name": "office_order", "arguments": order("slow", 1) });
        let limit = Duration::from_secs(16);
        let response = timeout(limit, client.post(json!({ "id": 1, "method": "tools/call", "params": params })));
        let mut chunks = response.await.unwrap().into_body().into_data_stream();
        let mut stream = Vec::new();
        while let Some(chunk) = timeout(limit, chunks.next()).await.unwrap() {
            stream.extend(chunk.unwrap());
        }
        let stream = String::from_utf8(stream).unwrap();
        let last: Value = stream.lines().rev().find_map(|line| line.strip_prefix("data:")).unwrap().parse().unwrap();
        assert_eq!(outputs(&last["result"])["Invoice"], json!([{ "total": 3 }]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_closed_stream_cancels_a_stateless_call() {
    let (flock, router) = office().await;
    let client = Client::new(&router, STATELESS, None).await;
    let streaming = client.start_call("office_order", order("slow", 1));
    let silent = client.start("tools/call", json!({ "name": "office_order", "arguments": order("slow", 1) }));
    sleep(Duration::from_secs(20)).await;
    let young = client.start("tools/call", json!({ "name": "office_order", "arguments": order("slow", 1) }));
    sleep(Duration::from_secs(1)).await;
    drop((streaming, silent, young));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(states(&flock).await, [Cancelled; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_notification_cancels_one_call_of_a_session() {
    let (flock, router) = office().await;
    let client = Client::new(&router, WITH_SESSIONS, None).await;
    let mut cancelled = client.start_call("office_order", order("slow", 1));
    cancelled.next().await;
    let mut other = client.start_call("office_order", order("slow", 1));
    client.post(json!({ "method": "notifications/cancelled", "params": { "requestId": cancelled.id } })).await;
    outputs(&other.next_of_note().await["result"]);
    assert_eq!(states(&flock).await, [Cancelled, Completed]);
}
