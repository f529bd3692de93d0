mod answers;
mod debugging;
mod finding;
pub(crate) mod library;

use flock_core::Visibility;
use flock_otel::Tracing;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shop::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

async fn traced() -> (Client, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let flock = builder().tracing(Tracing::new().file(folder.path().join("traces.db"))).build().await.unwrap();
    flock.publish(Order { item: "flaky".into(), quantity: 1 }).visibility(Visibility::tenant("acme")).await.unwrap();
    flock.run_until_idle().await.unwrap_err();
    let client = Client::new(staffed(flock).router());
    client.header("traceparent", &format!("00-{TRACE}-00f067aa0ba902b7-01")).sync(order("tea", 7)).await;
    (client, folder)
}

#[tokio::test]
async fn a_request_continues_its_callers_trace() {
    let (client, _folder) = traced().await;
    let spans = &client.token("root").get(&format!("traces/{TRACE}")).await.ok()["spans"];
    assert_eq!(each(spans, "/name"), "publish shop.Order invoke_agent billing invoke_agent auditor");
    assert_eq!(spans[0]["parent_id"], "00f067aa0ba902b7");
    assert_eq!(spans[2]["parent_id"], spans[1]["span_id"]);
    assert_eq!(spans[2]["output"][0]["payload"], "secret");
    client.header("traceparent", "00-nonsense").sync(order("tea", 1)).await;
}

#[tokio::test]
async fn a_caller_sees_only_the_spans_and_payloads_that_it_may() {
    let (client, _folder) = traced().await;
    let errors = async |client: &Client| each(&client.get("traces").await.ok()["items"], "/error_count");
    assert_eq!(errors(&client.token("acme")).await, "0 1");
    assert_eq!(errors(&client.token("globex")).await, "0");

    let hidden = client.token("acme").get("traces?failed=true").await.ok()["items"][0]["trace_id"].clone();
    client.token("globex").get(&format!("traces/{}", text(&hidden))).await.refused(404, "not found");
    assert!(!client.get(&format!("traces/{TRACE}")).await.text.contains("secret"));
    assert!(client.token("books").get(&format!("traces/{TRACE}")).await.text.contains("secret"));

    let stats = client.get("traces/stats").await.ok();
    assert_eq!([&stats["spans"], &stats["traces"], &stats["errors"]], [3, 1, 0]);
    assert_eq!(each(&stats["dependencies"], "/from"), "billing external");
    assert_eq!(client.token("root").get("traces/stats").await.ok()["errors"], 1);
}

#[tokio::test]
async fn the_console_is_the_operators_and_only_reads() {
    let (client, folder) = traced().await;
    let (root, sql) = (client.token("root"), |sql: &str| json!({ "sql": sql }));
    client.token("acme").post("traces/query", sql("SELECT 1")).await.refused(403, "operator");
    client.get("traces/export").await.refused(403, "operator");
    client.post("traces/settings", json!({})).await.refused(403, "operator");

    let copy = folder.path().join("copy.db");
    for (statement, cause) in [
        ("DELETE FROM spans", "only one SELECT"),
        ("SELECT 1; SELECT 2", "only one SELECT"),
        ("PRAGMA user_version = 9", "only one SELECT"),
        (&format!("VACUUM INTO '{}'", copy.display()), "only one SELECT"),
        ("SELECT nothing_ FROM spans", "no such column"),
        ("SELECT zeroblob(1e9)", "bytes each"),
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n", "longer than 2s"),
    ] {
        root.post("traces/query", sql(statement)).await.refused(400, cause);
    }
    assert!(!copy.exists());
    assert_eq!(root.post("traces/query", sql("SELECT count(*) FROM spans")).await.ok()["rows"], json!([[5]]));
    let lines = root.get("traces/export").await.text;
    assert_eq!(lines.lines().filter(|line| line.parse::<Value>().unwrap()["kind"] == "run").count(), 3);
}

#[tokio::test]
async fn settings_change_what_is_recorded() {
    let (client, _folder) = traced().await;
    let root = client.token("root");
    root.post("traces/settings", json!({ "exclude": ["nobody"] })).await.refused(400, "no agent named");
    root.post("traces/settings", json!({ "exclude": ["auditor"], "capture_payloads": false })).await.ok();
    client.sync(order("tea", 7)).await;
    let newest = root.get("traces").await.ok()["items"][0]["trace_id"].clone();
    let spans = &root.get(&format!("traces/{}", text(&newest))).await.ok()["spans"];
    assert_eq!((each(spans, "/agent"), each(spans, "/input")), ("null billing".into(), "null null".into()));
}

#[tokio::test]
async fn a_flock_without_a_trace_file_says_so() {
    let client = Client::new(staffed(shop().await).router());
    assert_eq!(client.get("traces").await.ok(), json!({ "enabled": false, "items": [] }));
    client.get("traces/stats").await.refused(404, "FLOCK_TRACE_FILE");
}
