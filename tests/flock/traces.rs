//! Spans, as a collector and the trace file get them.

mod grpc;

use std::path::Path;
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use flock::otel::{Tracing, export_json_lines};
use flock::prelude::*;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

const KEY: &str = "sk-mock-0123456789";

#[flock_type]
struct Question(String);

#[flock_type]
struct Answer {
    text: String,
}

/// Looks it up.
#[flock_tool]
async fn lookup(word: String) -> usize {
    word.len()
}

#[agent(consumes(Question), publishes(Answer), tools(lookup))]
struct Scholar;

#[agent(consumes(Question, Answer))]
async fn archivist(question: &Question, _: &Answer) -> Result<(), String> {
    Err(format!("no shelf for {}", question.0))
}

type Exports = Arc<Mutex<Vec<(HeaderMap, ExportTraceServiceRequest)>>>;

/// A collector, and a model that calls the tool and then echoes its key.
struct Peer {
    url: String,
    exports: Exports,
}

impl Peer {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = Self { url: format!("http://{}", listener.local_addr().unwrap()), exports: Arc::default() };
        let exports = peer.exports.clone();
        let collect = async move |headers, body: Bytes| {
            exports.lock().unwrap().push((headers, ExportTraceServiceRequest::decode(body).unwrap()));
        };
        let model = async |Json(request): Json<Value>| {
            let call = json!({ "id": "c", "function": { "name": "lookup", "arguments": r#"{"word":"owl"}"# } });
            let message = match request["messages"].as_array().unwrap().iter().any(|it| it["role"] == "tool") {
                true => json!({ "content": json!({ "text": KEY }).to_string() }),
                false => json!({ "tool_calls": [call] }),
            };
            let usage = json!({
                "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 60, "cache_write_tokens": 10 },
                "completion_tokens": 20, "completion_tokens_details": { "reasoning_tokens": 5 },
            });
            Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }], "usage": usage }))
        };
        tokio::spawn(
            axum::serve(listener, Router::new().route("/v1/traces", post(collect)).fallback(model)).into_future(),
        );
        peer
    }

    async fn ask(&self, tracing: Tracing, visibility: Visibility) {
        let llm = Llm::new("openai/m").base_url(&self.url).api_key(KEY);
        let flock =
            Flock::builder().agent(Scholar).agent(archivist).engine(llm).tracing(tracing).build().await.unwrap();
        flock.traced_run("lesson", flock.publish(Question("owls".into())).visibility(visibility)).await.unwrap();
        flock.shutdown().await.unwrap_err();
    }

    fn otlp(&self) -> Tracing {
        Tracing::new().otlp(format!("{}/v1/traces", self.url))
    }

    fn spans(&self) -> Vec<Span> {
        let resources = self.exports.lock().unwrap().clone().into_iter().flat_map(|(_, it)| it.resource_spans);
        resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }
}

fn attribute(all: &[KeyValue], key: &str) -> Option<String> {
    match all.iter().find(|it| it.key == key)?.value.clone()?.value? {
        any_value::Value::StringValue(text) => Some(text),
        other => Some(format!("{other:?}")),
    }
}

fn recorded(file: &Path) -> Vec<Value> {
    let mut lines = Vec::new();
    export_json_lines(file, &mut lines).unwrap();
    String::from_utf8(lines).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_collector_gets_one_tree_with_genai_attributes_and_no_content() {
    let peer = Peer::start().await;
    peer.ask(peer.otlp(), Visibility::private(["scholar", "archivist"])).await;
    let spans = peer.spans();
    let name_of = |id: &[u8]| spans.iter().find(|it| it.span_id == id).map_or("", |it| &it.name);
    let mut tree: Vec<_> = spans.iter().map(|it| format!("{} > {}", name_of(&it.parent_span_id), it.name)).collect();
    tree.sort();
    tree.dedup();
    let expected = [
        " > lesson",
        "invoke_agent scholar > chat m",
        "invoke_agent scholar > execute_tool lookup",
        "lesson > publish Question",
        "publish Question > invoke_agent archivist",
        "publish Question > invoke_agent scholar",
    ];
    assert_eq!(tree, expected);
    assert!(spans.iter().all(|it| it.trace_id == spans[0].trace_id));

    let named = |name| spans.iter().find(|it| it.name == name).unwrap();
    let of_chat = |key| attribute(&named("chat m").attributes, key).unwrap();
    assert_eq!([of_chat("gen_ai.provider.name"), of_chat("gen_ai.usage.input_tokens")], ["openai", "IntValue(100)"]);
    assert_eq!(of_chat("gen_ai.usage.cache_read.input_tokens"), "IntValue(60)");
    assert_eq!(of_chat("gen_ai.usage.cache_creation.input_tokens"), "IntValue(10)");
    assert_eq!(of_chat("gen_ai.usage.reasoning.output_tokens"), "IntValue(5)");
    assert_eq!(name_of(&named("invoke_agent archivist").links[0].span_id), "invoke_agent scholar");
    assert_eq!(named("invoke_agent archivist").status.as_ref().unwrap().code, 2);
    assert!(!format!("{spans:?}").contains("owl"));
}

#[tokio::test]
async fn providers_have_the_names_that_the_conventions_give_them() {
    #[agent(consumes(Question), publishes(Answer))]
    struct Guesser;

    for (prefix, name) in [
        ("anthropic", "anthropic"),
        ("azure", "azure.ai.openai"),
        ("bedrock_api", "aws.bedrock"),
        ("cohere", "cohere"),
        ("deepseek", "deepseek"),
        ("gemini", "gcp.gemini"),
        ("groq", "groq"),
        ("kimi", "moonshot_ai"),
        ("mistral", "mistral_ai"),
        ("moonshot", "moonshot_ai"),
        ("vertex", "gcp.vertex_ai"),
        ("xai", "x_ai"),
    ] {
        let peer = Peer::start().await;
        let llm = Llm::new(format!("{prefix}/gemini")).base_url(&peer.url).api_key(KEY).max_retries(0);
        let flock = Flock::builder().agent(Guesser).engine(llm).tracing(peer.otlp()).build().await.unwrap();
        flock.publish(Question("owls".into())).await.unwrap();
        // The peer does not speak every format, but a failed call has a span too.
        _ = flock.shutdown().await;
        let chat = peer.spans().into_iter().find(|it| it.name == "chat gemini").unwrap();
        assert_eq!(attribute(&chat.attributes, "gen_ai.provider.name").unwrap(), name);
    }
}

#[tokio::test]
async fn payloads_are_kept_on_request_and_never_hold_the_key() {
    let (peer, folder) = (Peer::start().await, tempfile::tempdir().unwrap());
    let (with, without) = (folder.path().join("new/with.db"), folder.path().join("without.db"));
    peer.ask(peer.otlp().export_payloads(true).file(&with), Visibility::Public).await;
    for text in [format!("{:?}", peer.spans()), json!(recorded(&with)).to_string()] {
        assert!(text.contains("owls") && text.contains("[redacted]") && !text.contains(KEY), "{text}");
    }
    peer.ask(Tracing::new().file(&without).capture_payloads(false), Visibility::Public).await;
    let spans = recorded(&without);
    assert!(spans.len() > 5 && spans.iter().all(|it| it["input"].is_null() && it["output"].is_null()));
    assert!(spans.iter().any(|it| it["error"] == "error") && !json!(spans).to_string().contains("owl"), "{spans:?}");
}

#[tokio::test]
async fn the_file_keeps_the_newest_spans_within_its_bounds() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bound) in [("spans", Tracing::new().max_spans(10)), ("bytes", Tracing::new().max_bytes(1 << 20))] {
        let file = folder.path().join(name);
        let flock = Flock::builder().tracing(bound.file(&file)).build().await.unwrap();
        flock.publish_many((0..100).map(|nth| Question(format!("{nth}{}", "?".repeat(100_000))))).await.unwrap();
        flock.shutdown().await.unwrap();
        let spans = recorded(&file);
        assert!(spans.len() < 40 && spans.last().unwrap()["input"].as_str().unwrap().contains("99?"), "{name}");
    }
}

#[tokio::test]
async fn a_setup_that_cannot_work_fails_the_build() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store.db");
    drop(flock::stores::Sqlite::open(&store).await.unwrap());
    for (tracing, cause) in [
        (Tracing::new().file(&store), "another kind of database"),
        (Tracing::new().file(folder.path()), "cannot write to the trace file"),
        (Tracing::new().max_spans(1), "add `file(..)`"),
        (Tracing::new().otlp("collector:4318"), "not a URL"),
        (Tracing::new().otlp_grpc("http://me:secret@collector.invalid"), "no credentials in its URL"),
    ] {
        let error = Flock::builder().tracing(tracing).build().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_first_format_of_the_trace_file_opens() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy("fixtures/traces-1.db", folder.path().join("traces.db")).unwrap();
    assert_eq!(recorded(&folder.path().join("traces.db"))[0]["name"], "publish Order");
}

/// A program that says nothing about tracing.
async fn run_example(folder: &Path, variables: &[(&str, &str)]) -> Output {
    let mut example = Command::new(env!("CARGO_BIN_EXE_crash-safe"));
    example.args(["orders.db", "3"]).current_dir(folder).envs(variables.iter().copied());
    tokio::task::spawn_blocking(move || example.output()).await.unwrap().unwrap()
}

const TO_FILE: [(&str, &str); 2] = [("FLOCK_AUTO_TRACE", "true"), ("FLOCK_TRACE_FILE", "TRUE")];

#[tokio::test]
async fn the_environment_turns_it_on() {
    let (peer, folder) = (Peer::start().await, tempfile::tempdir().unwrap());
    let refused = run_example(folder.path(), &[("FLOCK_TRACE_FILE", "maybe")]).await;
    assert!(String::from_utf8(refused.stderr).unwrap().contains("FLOCK_TRACE_FILE is `maybe`"));
    let otlp = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*peer.url),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=night"),
        ("OTEL_SERVICE_NAME", "shop"),
    ];
    assert!(run_example(folder.path(), &[&TO_FILE[..], &otlp].concat()).await.status.success());
    let in_file = recorded(&folder.path().join(".flock/traces.db"));
    assert!(in_file.iter().any(|it| it["agent"] == "bill" && it["output"].as_str().unwrap().contains("total")));
    assert_eq!(peer.spans().len(), in_file.len());
    let (headers, export) = peer.exports.lock().unwrap().remove(0);
    assert_eq!(headers["x-team"], "night");
    assert_eq!(
        attribute(&export.resource_spans[0].resource.as_ref().unwrap().attributes, "service.name").unwrap(),
        "shop"
    );
}

#[tokio::test]
#[ignore = "needs DuckDB: run scripts/test-services"]
async fn duckdb_queries_the_export() {
    let folder = tempfile::tempdir().unwrap();
    run_example(folder.path(), &TO_FILE).await;
    let lines = std::fs::File::create(folder.path().join("traces.jsonl")).unwrap();
    export_json_lines(folder.path().join(".flock/traces.db"), lines).unwrap();
    let sql =
        "SELECT count(*), sum((output::JSON ->> '$[0].payload.total')::INT) FROM 'traces.jsonl' WHERE agent = 'bill'";
    let mut python = Command::new(std::env::var("FLOCK_TEST_PYTHON").unwrap());
    python
        .args(["-c", "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())", sql])
        .current_dir(folder.path());
    let output = python.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "[(3, 42)]", "{output:?}");
}

#[tokio::test]
async fn a_run_that_falls_back_is_one_span_that_names_its_backup() {
    #[agent(consumes(Question), publishes(Answer), retries = 1, fallback = Scholar)]
    async fn oracle(_question: &Question) -> Result<Answer, flock::BoxError> {
        Err(flock::permanent("no owls"))
    }

    let peer = Peer::start().await;
    let llm = Llm::new("openai/m").base_url(&peer.url).api_key(KEY);
    let flock = Flock::builder().agent(oracle).engine(llm).tracing(peer.otlp()).build().await.unwrap();
    flock.publish(Question("owls".into())).await.unwrap();
    flock.shutdown().await.unwrap();
    let spans = peer.spans();
    let of = |name, key| attribute(&spans.iter().find(|it| it.name == name).unwrap().attributes, key).unwrap();
    let of_run = ["flock.run.fallback.agent", "flock.run.fallback.cause", "flock.run.attempts"];
    assert_eq!(of_run.map(|key| of("invoke_agent oracle", key)), ["scholar", "error", "IntValue(2)"]);
    assert_eq!(["chat m", "execute_tool lookup"].map(|name| of(name, "gen_ai.agent.name")), ["scholar"; 2]);
    assert_eq!(["attempt 1", "chat m"].map(|name| of(name, "flock.run.attempt")), ["IntValue(1)", "IntValue(2)"]);
    let (attempts, others): (Vec<_>, Vec<_>) = spans.iter().partition(|it| it.name == "attempt 1");
    assert_eq!(attempts[0].status.as_ref().unwrap().message, "no owls");
    assert!(!format!("{others:?}").contains("owl"));
}
