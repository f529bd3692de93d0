//! What a trace says of a run that goes wrong, or has not ended.

use flock_core::{Event, Flock, Image, agent, flock_type};
use flock_otel::Tracing;
use flock_stores::Sqlite;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::library::{library, question};
use crate::shop::*;

async fn client() -> (Client, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Client::new(staffed(library(&folder.path().join("traces.db")).await).router()), folder)
}

/// The newest trace as the list has it, and its spans.
async fn newest(client: &Client, query: &str) -> (Value, Value) {
    let item = client.get("traces").await.ok()["items"][0].take();
    let mut trace = client.get(&format!("traces/{}{query}", text(&item["trace_id"]))).await.ok();
    assert_eq!(trace["usage"], item["usage"]);
    (item, trace["spans"].take())
}

fn of_kind(spans: &Value, kind: &str) -> Value {
    let spans = spans.as_array().unwrap().iter();
    spans.filter(|span| span["kind"] == kind && span["agent"] != "lookup").cloned().collect()
}

fn errors(spans: &Value) -> Value {
    spans.as_array().unwrap().iter().map(|span| span["attributes"]["error.type"].clone()).collect()
}

#[tokio::test]
async fn what_was_mended_shows_and_is_paid_for_and_is_no_failure() {
    let (client, _folder) = client().await;
    client.sync(question("Where are\nthe owls?")).await;
    let (item, spans) = newest(&client.token("root"), "").await;
    assert_eq!(errors(&of_kind(&spans, "model")), json!([null, "rejected", null]));
    assert_eq!(item["gist"], "Where are the owls?");
    assert_eq!(json!([item["error_count"], item["has_failure"], item["running"]]), json!([3, false, false]));
    let usage = &of_kind(&spans, "run")[0]["usage"];
    assert_eq!([&usage["calls"], &usage["input_tokens"], &usage["output_tokens"]], [3, 300, 60]);
    assert!((usage["cost"].as_f64().unwrap() - 0.6).abs() < 1e-9 && *usage == item["usage"], "{usage}");

    let edges = client.get("traces/stats").await.ok()["dependencies"].take();
    let namesakes: Value = edges.as_array().unwrap().iter().filter(|it| it["to"] == "lookup").cloned().collect();
    assert_eq!(
        (each(&namesakes, "/from_kind"), each(&namesakes, "/to_kind")),
        ("publish run".into(), "run tool".into())
    );
}

#[tokio::test]
async fn payloads_come_one_span_at_a_time_and_only_to_those_who_may_see_them() {
    let (client, _folder) = client().await;
    client.sync(question("owls")).await;
    let (_, outline) = newest(&client.token("books"), "?outline=true").await;
    assert!(!outline.to_string().contains("upstairs") && !outline.to_string().contains("Answers the questions"));
    let (_, whole) = newest(&client.token("books"), "").await;
    for span in whole.as_array().unwrap() {
        let payloads = client.token("books").get(&format!("traces/spans/{}", text(&span["span_id"]))).await.ok();
        assert_eq!(payloads, json!({ "input": span["input"], "request": span["request"], "output": span["output"] }));
    }
    let first_call = &of_kind(&whole, "model")[0];
    assert_eq!(first_call["request"]["tools"][0]["name"], "lookup");

    // The answer is only for the label `finance`, and so is all that the model wrote on its way there.
    let hidden = client.get(&format!("traces/spans/{}", text(&first_call["span_id"]))).await.ok();
    assert_eq!(hidden, json!({ "input": null, "request": null, "output": null }));
    let seen = newest(&client, "").await.1.to_string();
    assert!(["guess", "term", "shelf", "catalogue", "characters"].iter().all(|word| !seen.contains(word)), "{seen}");
}

#[tokio::test]
async fn a_failed_attempt_has_a_span_and_its_calls_name_it() {
    let (client, _folder) = client().await;
    client.post("artifacts/sync", question("Is it down?")).await;
    let (item, spans) = newest(&client.token("root"), "").await;
    let (attempts, run) = (of_kind(&spans, "attempt"), &of_kind(&spans, "run")[0]);
    assert_eq!((&*each(&attempts, "/name"), &attempts[0]["parent_id"]), ("attempt 1", &run["span_id"]));
    assert!(text(&attempts[0]["error"]).contains("the model is away"));
    assert_eq!(each(&of_kind(&spans, "model"), "/attributes/flock.run.attempt"), "1 2");
    assert_eq!(json!([item["has_failure"], item["usage"]]), json!([true, null]));
}

#[tokio::test]
async fn a_run_under_way_shows_with_its_reply_so_far_and_a_crash_leaves_none() {
    let folder = tempfile::tempdir().unwrap();
    let flock = library(&folder.path().join("traces.db")).await;
    let (client, mut events) = (Client::new(staffed(flock.clone()).router()), flock.events());
    client
        .token("acme")
        .post("artifacts", with(question("An endless tale"), json!({ "correlation_id": "c" })))
        .await
        .ok();
    while !matches!(events.next().await.unwrap(), Event::Token { text, .. } if text.contains("time")) {}

    let root = client.token("root");
    let (item, spans) = newest(&root, "").await;
    assert_eq!(json!([item["running"], item["error_count"]]), json!([true, 0]));
    assert_eq!(
        (each(&spans, "/kind"), each(&spans, "/running")),
        ("publish run model".into(), "false true true".into())
    );
    let so_far = json!("{\"text\": \"Once upon a time");
    assert_eq!(spans[2]["output"][0]["parts"][0]["content"], so_far);
    assert_eq!(client.token("globex").get("traces").await.ok()["items"], json!([]));
    client.token("globex").get(&format!("traces/spans/{}", text(&spans[2]["span_id"]))).await.refused(404, "not found");

    // To a process that opens the file now, this one might as well have died.
    let later = Client::new(staffed(library(&folder.path().join("traces.db")).await).router());
    assert_eq!(each(&newest(&later.token("root"), "").await.1, "/running"), "false");

    root.post("traces/settings", json!({ "exclude": ["reference_librarian"] })).await.ok();
    assert_eq!(each(&newest(&root, "").await.1, "/kind"), "publish");
    root.post("traces/settings", json!({ "exclude": [] })).await.ok();

    flock.cancel("c").await.unwrap();
    _ = flock.shutdown().await;
    let (item, spans) = newest(&later.token("root"), "").await;
    assert_eq!((errors(&spans), &item["has_failure"]), (json!([null, "cancelled", "cancelled"]), &json!(false)));
    assert_eq!([&item["error_count"], &item["cancelled_runs"]], [0, 1]);
    assert_eq!(root.get("traces?failed=true").await.ok()["items"], json!([]));
    let stats = root.get("traces/stats").await.ok();
    assert_eq!((&stats["errors"], &*each(&stats["dependencies"], "/errors")), (&json!(0), "0 0"));
    assert_eq!(
        (&spans[2]["output"][0]["parts"][0]["content"], &item["usage"]["uncounted_calls"]),
        (&so_far, &json!(1))
    );
}

#[tokio::test]
async fn a_failure_that_a_retry_has_mended_is_none() {
    let (client, _folder) = super::traced().await;
    let root = client.token("root");
    let failed = async || root.get("traces?failed=true").await.ok()["items"][0].take();
    let trace = failed().await;
    assert_eq!(trace["has_failure"], true);
    let cascade = format!("correlations/{}", text(&trace["correlation_id"]));
    root.post(&format!("{cascade}/retry"), json!({})).await.ok();
    while failed().await["span_count"] == trace["span_count"] {}
    assert_eq!(json!([failed().await["has_failure"], failed().await["error_count"]]), json!([false, 1]));
}

#[tokio::test]
async fn nor_is_one_whose_retry_has_begun_another_trace() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path().join("flock.db")).await.unwrap();
    let flock = builder().store(store).tracing(Tracing::new().file(folder.path().join("traces.db")));
    let flock = flock.build().await.unwrap();
    let api = Client::new(staffed(flock.clone()).router());
    api.post("artifacts/sync", with(order("flaky", 1), json!({ "correlation_id": "c" }))).await;
    let state = async || {
        let item = api.get("traces?failed=true").await.ok()["items"][0].take();
        let run = api.get(&format!("traces/{}", text(&item["trace_id"]))).await.ok()["spans"][1].take();
        let edge = api.get("traces/stats").await.ok()["dependencies"][0].take();
        json!([item["has_failure"], run["retried"], edge["errors"], edge["failures"]])
    };
    assert_eq!(state().await, json!([true, false, 1, 1]));
    api.token("root").post("correlations/c/retry", json!({})).await.ok();
    _ = flock.run_until_idle().await;
    assert_eq!(each(&api.get("traces").await.ok()["items"], "/span_count"), "1 2");
    assert_eq!(state().await, json!([false, true, 1, 0]));
}

#[tokio::test]
async fn outputs_that_fit_a_span_are_all_there_however_large_their_images() {
    #[flock_type]
    struct Slide(Option<Image>);

    #[agent(consumes(Order), publishes(Slide, fan_out = 1..=500))]
    async fn designer(order: &Order) -> Vec<Slide> {
        let image = || Image::from_bytes([&b"GIF89a\x01\0\x01\0"[..], &[7; 5000]].concat()).unwrap();
        (0..420).map(|_| Slide((order.item == "images").then(image))).collect()
    }

    let folder = tempfile::tempdir().unwrap();
    let flock = Flock::builder().agent(designer).tracing(Tracing::new().file(folder.path().join("traces.db")));
    let client = Client::new(staffed(flock.build().await.unwrap()).router());
    for (item, payload) in [("blanks", json!(null)), ("images", json!("[image/gif, 5010 bytes]"))] {
        client.sync(order(item, 1)).await;
        let outputs = newest(&client, "").await.1[1]["output"].take();
        let payloads: Vec<_> = outputs.as_array().unwrap().iter().map(|it| it["payload"].clone()).collect();
        assert_eq!(payloads, vec![payload; 420]);
    }
}

#[tokio::test]
async fn the_span_of_a_large_batch_has_its_first_and_last_inputs() {
    #[flock_type]
    struct Reading(u32);

    #[agent(consumes(Reading, batch(size = 3000)))]
    async fn averager(_: Vec<Reading>) {}

    let folder = tempfile::tempdir().unwrap();
    let flock = Flock::builder().agent(averager).tracing(Tracing::new().file(folder.path().join("traces.db")));
    let flock = flock.build().await.unwrap();
    flock.publish_many((0..3000).map(Reading)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let sql = json!({ "sql": "SELECT input FROM spans WHERE kind = 'run'" });
    let found = Client::new(staffed(flock).router()).token("root").post("traces/query", sql).await.ok();
    let inputs: Vec<Value> = serde_json::from_str(text(&found["rows"][0][0])).unwrap();
    assert_eq!([&inputs[0]["payload"], &inputs[inputs.len() - 1]["payload"]], [0, 2999]);
    let notes: Vec<_> = inputs.iter().filter_map(Value::as_str).collect();
    assert_eq!(notes, [format!("[… {} items left out …]", 3001 - inputs.len())]);
}
