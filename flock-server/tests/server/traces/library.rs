//! A flock whose agent asks a model, and that model on loopback. It streams, and the question says how it goes wrong.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use flock_core::{Flock, Image, Price, agent, flock_tool, flock_type};
use flock_engines::Llm;
use flock_otel::Tracing;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[flock_type]
pub(crate) struct Question {
    text: String,
    photo: Option<Image>,
}

#[flock_type]
struct Answer {
    #[flock(length(min = 5))]
    text: String,
}

/// Finds a word in the catalogue.
#[flock_tool]
async fn lookup(word: String) -> String {
    format!("{word} is on shelf 3")
}

/// Answers the questions of readers.
#[agent(
    consumes(Question),
    publishes(Answer, visibility = Labelled("finance")),
    tools(lookup),
    retries = 1,
    per_tenant
)]
struct ReferenceLibrarian;

#[agent(consumes(Question, where = |it| it.text.contains("owls")), name = "lookup")]
async fn namesake(_: &Question) {}

pub(crate) fn question(text: &str) -> Value {
    json!({ "type": "Question", "payload": { "text": text } })
}

pub(crate) async fn library(trace_file: &Path) -> Flock {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(model)).into_future());
    let llm = Llm::new("openai/m").base_url(url).api_key("sk-mock-0123456789").stream(true).max_retries(0);
    let flock = Flock::builder().agent(ReferenceLibrarian).agent(namesake).engine(llm);
    let flock = flock
        .price("openai/m", Price::per_million_tokens(1000.0, 5000.0))
        .retry_backoff(Duration::ZERO, Duration::ZERO);
    flock.tracing(Tracing::new().file(trace_file)).build().await.unwrap()
}

/// Each whole reply counts 100 tokens in and 20 out.
async fn model(Json(request): Json<Value>) -> Response {
    let (asked, is_first) = (request["messages"][1].to_string(), request["messages"][2].is_null());
    let says = |text: &str| json!({ "content": text });
    let call = |index: u32, name: &str, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "tool_calls": [{ "index": index, "id": format!("call_{index}"), "function": function }] })
    };
    let (deltas, reason) = match ["down", "endless", "long", "owls"].into_iter().find(|word| asked.contains(word)) {
        Some("down") => return (StatusCode::BAD_GATEWAY, "the model is away").into_response(),
        Some("endless") => (vec![says("{\"text\": \"Once upon"), says(" a time")], None),
        Some("long") => (vec![says("{\"text\": \"It all began")], Some("length")),
        Some(_) if is_first => {
            let thought = json!({ "reasoning_content": "The catalogue will know." });
            let (good, bad) = (json!({ "word": "owl" }), json!({ "term": "owl" }));
            (
                vec![thought, call(0, "lookup", good), call(1, "lookup", bad), call(2, "guess", json!({}))],
                Some("tool_calls"),
            )
        }
        Some(_) if request["response_format"].is_null() => (vec![says("{\"text\": \"3\"}")], Some("stop")),
        _ => (vec![says("{\"text\": \"Try shelf 3.\\n"), says("It is <b>upstairs</b>.\"}")], Some("stop")),
    };
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20 });
    let end = reason.map(|reason| json!({ "choices": [{ "delta": {}, "finish_reason": reason }], "usage": usage }));
    let frames = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).chain(end);
    let frames = stream::iter(frames.map(|frame| Ok::<_, Infallible>(format!("data: {frame}\n\n"))));
    Body::from_stream(frames.chain(stream::pending().take(reason.is_none().into()))).into_response()
}
