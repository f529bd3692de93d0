//! What the span of a model call holds.

mod endings;
mod requests;

use flock_core::{FlockBuilder, FlockType};
use flock_otel::{Tracing, export_json_lines};
use serde_json::Value;

/// The spans of one publish in the order of their ends, with their JSON read.
async fn spans_of(builder: FlockBuilder, input: impl FlockType) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("traces.db");
    let flock = builder.tracing(Tracing::new().file(&file)).build().await.unwrap();
    flock.publish(input).await.unwrap();
    _ = flock.shutdown().await;
    let mut lines = Vec::new();
    export_json_lines(file, &mut lines).unwrap();
    let read = |line: &str| {
        assert!(!line.contains(crate::mock::KEY), "{line}");
        let mut span: Value = line.parse().unwrap();
        for column in ["attributes", "input", "request", "output"] {
            span[column] = span[column].as_str().map(|json| json.parse().unwrap()).unwrap_or_default();
        }
        span
    };
    String::from_utf8(lines).unwrap().lines().map(read).collect()
}

async fn model_spans(builder: FlockBuilder, input: impl FlockType) -> Vec<Value> {
    spans_of(builder, input).await.into_iter().filter(|span| span["kind"] == "model").collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The content of the reply's parts of one type.
fn replied(span: &Value, part_type: &str) -> String {
    let parts = items(&span["output"][0]["parts"]).iter().filter(|part| part["type"] == part_type);
    parts.map(|part| part["content"].as_str().unwrap()).collect()
}
