//! The Responses protocol, in process and as the example.

mod platform;
mod process;

use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response};
use flock::application::Application;
use flock::foundry::{Foundry, Turn};
use flock::prelude::*;
use flock::{Charge, TokenDetails};
use serde_json::{Value, json};
use tokio::time::sleep;
use tower::ServiceExt;

const ID: &str = "caresp_0123456789abcdef00AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

#[flock_type]
struct Ask {
    text: String,
    history: usize,
}

#[flock_type]
struct Note(String);

#[flock_type]
struct Answer {
    is_final: bool,
}

#[agent(consumes(Ask), publishes(Note))]
async fn noter(ask: &Ask, ctx: Ctx) -> Note {
    Note(format!("{} {} {}", ask.text, ctx.principal().unwrap(), ask.history))
}

#[agent(consumes(Ask, Note), publishes(Answer), engine = model)]
struct Answerer;

async fn model(request: EngineRequest) -> Result<EngineReply, flock::BoxError> {
    let (mut call, mut details) = (request.reserve_call("test/m", 1, 1).await?, TokenDetails::default());
    (details.cached, details.reasoning) = (4, 1);
    call.charge(Charge::Tokens { input: 7, output: 2 });
    call.itemize(details);
    drop(call);
    match &*request.input::<Ask>()?.text {
        "boom" => return Err("the password is hunter2".into()),
        "hang" => std::future::pending().await,
        "slow" => sleep(Duration::from_secs(3)).await,
        _ => {}
    }
    Ok(EngineReply::new().with(Answer { is_final: true }))
}

#[workflow(inputs(Ask), agents(noter, Answerer), outputs(Note, Answer))]
struct Desk;

async fn foundry() -> (Foundry, Application<Desk>) {
    let application =
        Application::builder(Desk::builder()).capacity(2).timeout(Duration::from_secs(60)).build().await.unwrap();
    let input = |turn: &Turn| match &*turn.text {
        "unmappable" => Err("say it in other words".to_owned()),
        text => Ok(Ask { text: text.to_owned(), history: turn.history.len() }),
    };
    (Foundry::new(application.clone(), input).output(|note: &Note| note.0.clone()), application)
}

#[derive(Clone)]
struct User(Router, &'static str);

impl User {
    async fn local() -> Self {
        Self(foundry().await.0.trust_local_caller(true).router().unwrap(), "alice")
    }

    fn other(&self) -> Self {
        Self(self.0.clone(), "bob")
    }

    async fn open(&self, method: &str, path: &str, body: impl ToString) -> Response<Body> {
        let request = Request::builder().method(method).uri(path).header("x-agent-user-id", self.1);
        let request = request.header("x-agent-foundry-call-id", "call-1").body(Body::from(body.to_string()));
        self.0.clone().oneshot(request.unwrap()).await.unwrap()
    }

    /// A stream comes as a list of its events.
    async fn send(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let (head, body) = self.open(method, path, body).await.into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        let events = || text.lines().filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok()).collect();
        assert!(head.headers.contains_key("x-request-id") && !text.contains("hunter2"));
        (head.status.into(), text.parse().unwrap_or_else(|_| events()))
    }

    async fn create(&self, body: Value) -> Value {
        let (status, response) = self.send("POST", "/responses", body).await;
        assert_eq!(status, 200, "{response}");
        response
    }

    async fn on(&self, method: &str, response: &Value, rest: &str) -> (u16, Value) {
        self.send(method, &format!("/responses/{}{rest}", response["id"].as_str().unwrap()), "").await
    }
}

fn said(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["content"][0]["text"].as_str().unwrap()).collect()
}

/// What holds with any storage.
async fn check_ownership_and_history(alice: User) {
    let first = alice.create(json!({ "input": "one", "response_id": ID, "metadata": { "k": "v" } })).await;
    assert_eq!(said(&first["output"]), ["one alice 0", r#"{"is_final":true}"#]);
    assert_eq!((&first["status"], &first["usage"]["total_tokens"]), (&json!("completed"), &json!(9)));
    assert_eq!(first["usage"]["input_tokens_details"]["cached_tokens"], 4);
    assert_eq!(first["usage"]["output_tokens_details"]["reasoning_tokens"], 1);
    for (method, rest) in [("GET", ""), ("DELETE", ""), ("POST", "/cancel"), ("GET", "/input_items")] {
        assert_eq!(alice.other().on(method, &first, rest).await.0, 404);
    }
    assert_eq!(alice.create(json!({ "input": "again", "response_id": ID })).await["error"]["code"], "invalid_prompt");
    alice.other().create(json!({ "input": "again", "response_id": ID, "store": false })).await;
    assert_eq!(alice.on("GET", &first, "").await, (200, first.clone()));

    let follow = json!({ "input": "two", "previous_response_id": ID });
    let second = alice.create(follow.clone()).await;
    assert_eq!((said(&second["output"])[0], &second["id"].as_str().unwrap()[..25]), ("two alice 3", &ID[..25]));
    assert_eq!(alice.other().send("POST", "/responses", &follow).await.0, 404);
    let page = alice.on("GET", &second, "/input_items?order=asc&limit=2").await.1;
    assert_eq!((said(&page["data"]), &page["has_more"]), (vec!["one", "one alice 0"], &json!(true)));
    let rest = alice.on("GET", &second, &format!("/input_items?before={}", page["last_id"].as_str().unwrap())).await.1;
    assert_eq!(said(&rest["data"]), ["two", r#"{"is_final":true}"#]);

    for (user, expected) in [(&alice, "hi alice 0"), (&alice.other(), "hi bob 0"), (&alice, "hi alice 3")] {
        assert_eq!(said(&user.create(json!({ "input": "hi", "conversation": "conv_x" })).await["output"])[0], expected);
    }
    assert_eq!(alice.on("DELETE", &first, "").await.1["deleted"], true);
    assert_eq!([alice.on("GET", &first, "").await.0, alice.send("POST", "/responses", follow).await.0], [404; 2]);
    assert_eq!(alice.on("GET", &alice.create(json!({ "input": "x", "store": false })).await, "").await.0, 404);
}

#[tokio::test(start_paused = true)]
async fn a_response_is_its_users_and_is_never_overwritten() {
    check_ownership_and_history(User::local().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_body_may_have_much_text_but_not_many_values() {
    let alice = User::local().await;
    let (status, refusal) = alice.send("POST", "/responses", json!({ "input": "hi", "pad": vec![0; 250_000] })).await;
    assert!(status == 413 && refusal["error"]["message"].as_str().unwrap().contains("250000 JSON values"), "{refusal}");
    let text = "a,".repeat(300_000);
    assert!(said(&alice.create(json!({ "input": text })).await["output"])[0] == format!("{text} alice 0"));
}

#[tokio::test(start_paused = true)]
async fn a_background_stream_outlives_its_caller_and_is_resumed() {
    let (alice, response) = (User::local().await, json!({ "id": ID }));
    drop(
        alice
            .open(
                "POST",
                "/responses",
                json!({ "input": "slow", "response_id": ID, "stream": true, "background": true }),
            )
            .await,
    );
    assert_eq!(alice.on("GET", &response, "").await.1["status"], "in_progress");
    assert_eq!(alice.on("DELETE", &response, "").await.0, 400);
    let events = alice.on("GET", &response, "?stream=true&starting_after=7").await.1;
    let names = events
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["sequence_number"], &it["type"].as_str().unwrap()[9..]));
    let expected = "8 output_item.added, 9 content_part.added, 10 output_text.delta, 11 output_text.done, 12 content_part.done, \
                    13 output_item.done, 14 completed";
    assert_eq!(names.collect::<Vec<_>>().join(", "), expected);
    sleep(Duration::from_secs(601)).await;
    assert_eq!(
        [alice.on("GET", &response, "?stream=true").await.0, alice.on("GET", &response, "").await.0],
        [400, 200]
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_leaving_capacity_and_the_deadline_each_end_a_response() {
    let (alice, hang) = (User::local().await, json!({ "input": "hang", "background": true }));
    drop(alice.open("POST", "/responses", json!({ "input": "hang", "response_id": ID, "stream": true })).await);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(alice.on("GET", &json!({ "id": ID }), "").await.1["status"], "cancelled");

    let (one, two) = (alice.create(hang.clone()).await, alice.create(hang.clone()).await);
    assert_eq!(alice.create(hang).await["error"]["code"], "rate_limit_exceeded");
    for _ in 0..2 {
        let cancelled = alice.on("POST", &one, "/cancel").await.1;
        assert_eq!((&cancelled["status"], &cancelled["output"]), (&json!("cancelled"), &json!([])));
    }
    sleep(Duration::from_secs(61)).await;
    let late = alice.on("GET", &two, "").await.1;
    assert!(late["error"]["message"].as_str().unwrap().starts_with("timed_out") && said(&late["output"]).len() == 1);
    assert_eq!(alice.on("POST", &two, "/cancel").await.0, 400);
}

#[tokio::test(start_paused = true)]
async fn a_conversation_has_one_turn_at_a_time() {
    let (alice, turn) = (User::local().await, json!({ "input": "slow", "conversation": { "id": "c" } }));
    let (first, second) = tokio::join!(alice.create(turn.clone()), alice.create(turn));
    assert_eq!([said(&first["output"])[0], said(&second["output"])[0]], ["slow alice 0", "slow alice 3"]);
    assert_eq!(first["agent_session_id"], second["agent_session_id"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_refused_has_the_protocols_code() {
    let alice = User::local().await;
    for (body, status, code) in [
        ("{not json", 400, "invalid_request_error"),
        ("[]", 400, "invalid_request"),
        (r#"{"input": 5}"#, 400, "invalid_request"),
        (r#"{"input": "x", "agent_session_id": "a\nb"}"#, 400, "invalid_request"),
        (r#"{"input": "x", "background": true, "store": false}"#, 400, "unsupported_parameter"),
        (r#"{"input": "x", "stream_options": {}}"#, 400, "invalid_mode"),
        (r#"{"input": "x", "previous_response_id": "../x"}"#, 400, "invalid_parameters"),
        ("{}", 200, "invalid_prompt"),
        (r#"{"input": "x", "temperature": 0}"#, 200, "invalid_prompt"),
        (r#"{"input": [{"role": "system", "content": "x"}]}"#, 200, "invalid_prompt"),
        (r#"{"input": [{"role": "user", "content": [{"type": "input_image"}]}]}"#, 200, "invalid_prompt"),
        (r#"{"input": "unmappable"}"#, 200, "invalid_prompt"),
        (r#"{"input": "boom", "tools": [], "tool_choice": "auto"}"#, 200, "server_error"),
    ] {
        let (found, reply) = alice.send("POST", "/responses", body).await;
        assert_eq!((found, reply["error"]["code"].as_str().unwrap()), (status, code), "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn outside_hosted_mode_nobody_is_believed_and_draining_is_not_ready() {
    let (untrusting, application) = foundry().await;
    let alice = User(untrusting.router().unwrap(), "alice");
    assert!(alice.create(json!({ "input": "x" })).await["error"]["message"].as_str().unwrap().contains("only trusted"));
    assert_eq!(alice.send("GET", "/readiness", "").await, (200, json!({ "status": "healthy" })));
    application.shutdown(Duration::ZERO).await;
    assert_eq!(alice.send("GET", "/readiness", "").await.0, 503);

    let mapped =
        foundry().await.0.trust_local_caller(true).principal(|user| (user == "alice").then(|| "acme".to_owned()));
    let alice = User(mapped.router().unwrap(), "alice");
    assert_eq!(said(&alice.create(json!({ "input": "x" })).await["output"])[0], "x acme 0");
    assert_eq!(alice.other().create(json!({ "input": "x" })).await["status"], "failed");
}
