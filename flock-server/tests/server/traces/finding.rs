//! Finding a trace.

use flock_otel::Tracing;
use serde_json::{Value, json};

use super::{TRACE, traced};
use crate::shop::*;

async fn found(client: &Client, id: &str) -> Value {
    client.get(&format!("traces?id={id}")).await.ok()["items"].take()
}

fn short(id: &str) -> &str {
    &id[id.find('@').unwrap_or(id.len()) - 8..]
}

#[tokio::test]
async fn any_id_finds_its_trace_and_its_span_unless_it_is_hidden() {
    let (client, _folder) = traced().await;
    let root = client.token("root");
    let spans = root.get(&format!("traces/{TRACE}")).await.ok()["spans"].take();
    let (none, margin) = (&Value::Null, text(&spans[2]["output"][0]["id"]));
    for (id, span) in [
        (TRACE, none),
        (text(&spans[0]["correlation_id"]), none),
        (text(&spans[0]["attributes"]["flock.artifact.id"]), &spans[0]),
        (text(&spans[1]["span_id"]), &spans[1]),
        (text(&spans[1]["attributes"]["flock.run.id"]), &spans[1]),
        (text(&spans[1]["output"][0]["id"]), &spans[1]),
        (margin, &spans[2]),
    ] {
        for form in [id, short(id), &id[id.len() - 12..], &id.to_uppercase(), &short(id).to_uppercase()] {
            let items = found(&root, form).await;
            assert_eq!((&*each(&items, "/trace_id"), &items[0]["found_span_id"]), (TRACE, &span["span_id"]), "{form}");
            assert_eq!(found(&client, form).await == json!([]), id == margin, "{form}");
        }
        assert_eq!(found(&root, &short(id)[1..]).await, json!([]));
        assert_eq!(found(&root, &format!("{id}&offset=1")).await, json!([]));
    }
    for odd in ["", "%25", "%22", "%00", "%C3%A9"] {
        assert_eq!(found(&root, odd).await, json!([]), "{odd}");
    }
}

#[tokio::test]
async fn each_tenant_finds_its_own_by_the_name_that_it_gave() {
    let (client, _folder) = traced().await;
    for tenant in ["acme", "globex"] {
        client.token(tenant).sync(with(order(tenant, 1), json!({ "correlation_id": "order-1" }))).await;
    }
    for tenant in ["acme", "globex"] {
        assert_eq!(each(&found(&client.token(tenant), "order-1").await, "/gist"), format!("{tenant} · quantity 1"));
    }
    assert_eq!(found(&client, "order-1").await, json!([]));
}

#[tokio::test]
async fn the_end_of_a_chosen_id_will_do_as_it_does_elsewhere() {
    let (client, _folder) = traced().await;
    client.sync(with(order("cake", 1), json!({ "correlation_id": "Order-of-Monday" }))).await;
    assert_eq!(each(&found(&client, "of-Monday").await, "/gist"), "cake · quantity 1");
    assert_eq!(found(&client, "order-of-monday").await, json!([]));
}

#[tokio::test]
async fn a_call_and_a_question_are_found_too() {
    let folder = tempfile::tempdir().unwrap();
    let flock = crate::nesting::mall_builder().tracing(Tracing::new().file(folder.path().join("traces.db")));
    let root = Client::new(staffed(flock.build().await.unwrap()).router()).token("root");
    root.post("artifacts/sync", json!({ "type": "Basket", "payload": 7 })).await;
    let trace = root.get("traces").await.ok()["items"][0]["trace_id"].take();
    let spans = root.get(&format!("traces/{}", text(&trace))).await.ok()["spans"].take();
    let call = text(&spans[2]["attributes"]["flock.call.id"]);
    for form in [call, short(call)] {
        assert_eq!(found(&root, form).await[0]["found_span_id"], spans[2]["span_id"], "{form}");
    }
    let question = root.get("inbox").await.ok()["items"][0]["id"].take();
    assert_eq!(found(&root, text(&question)).await[0]["trace_id"], trace);
}

#[tokio::test(start_paused = true)]
async fn traces_sort_by_duration_and_to_includes_its_second() {
    let (client, _folder) = traced().await;
    let root = client.token("root");
    for item in ["slow", "quick"] {
        client.sync(order(item, 1)).await;
    }
    let list = async |query: &str| root.get(&format!("traces?limit=1&{query}")).await.ok()["items"].take();
    let newest = list("").await;
    assert_eq!(each(&newest, "/gist"), "quick · quantity 1");
    assert_eq!(each(&list("sort=duration").await, "/gist"), "slow · quantity 1");
    assert_eq!(list(&format!("to={}", &text(&newest[0]["started_at"])[..19])).await, newest);
    root.get("traces?sort=colour").await.refused(422, "duration");
}

#[tokio::test]
async fn every_format_of_the_file_is_read_and_written_on() {
    for format in [1, 2] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("traces.db");
        std::fs::copy(format!("../tests/fixtures/traces-{format}.db"), &file).unwrap();
        let before = flock_otel::export_json_lines(&file, std::io::sink()).unwrap();
        let flock = builder().tracing(Tracing::new().file(&file)).build().await.unwrap();
        let root = Client::new(staffed(flock).router()).token("root");
        root.sync(with(order("tea", 1), json!({ "correlation_id": "new" }))).await;
        assert_eq!(root.get("traces/stats").await.ok()["spans"], before + 2);
        assert_eq!(each(&found(&root, "new").await, "/gist"), "tea · quantity 1");
        let old = root.post("traces/query", json!({ "sql": "SELECT span_id, input FROM spans WHERE seq = 1" })).await;
        let old = &old.ok()["rows"][0];
        let payloads = root.get(&format!("traces/spans/{}", text(&old[0]))).await.ok();
        assert!(
            payloads["input"][0]["payload"].is_object() && payloads["input"] == text(&old[1]).parse::<Value>().unwrap()
        );
    }
}

#[tokio::test]
async fn an_older_file_is_converted_without_a_copy_of_its_spans() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("traces.db");
    std::fs::copy("../tests/fixtures/traces-1.db", &file).unwrap();
    builder().tracing(Tracing::new().file(&file)).build().await.unwrap();
    let definition = "SELECT sql FROM sqlite_schema WHERE name = 'spans'";
    let table = flock_otel::unstable::query_file(&file, definition, None).unwrap();
    let columns = text(&table.rows[0][0]);
    assert!(columns.find("input").unwrap() < columns.find("gist").unwrap(), "{columns}");
}
