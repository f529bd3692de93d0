//! Applications and the REST API, in a process that runs no agent.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use flock::application::{Application, Outcome};
use flock::prelude::*;
use flock::server::Server;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::Place;
use crate::scene::*;

#[agent(consumes(A), publishes(B, fan_out = 3))]
async fn split(a: &A) -> Vec<B> {
    vec![b(a.v); 3]
}

#[agent(consumes(B, batch(size = 4)), publishes(C), per_tenant)]
async fn gather(all: Vec<B>, ctx: Ctx) -> C {
    C { k: ctx.principal().map_or(0, str::len) as u32, v: all.iter().map(|it| it.v).sum() }
}

#[workflow(inputs(A), agents(split, gather), outputs(C))]
struct Sums;

async fn call(router: &Router, method: &str, path: &str, body: Value) -> Value {
    let request = Request::builder().method(method).uri(format!("/api/v1/{path}")).header("host", "localhost");
    let request = request.header("content-type", "application/json").body(Body::from(body.to_string()));
    let body = router.clone().oneshot(request.unwrap()).await.unwrap().into_body();
    serde_json::from_slice(&to_bytes(body, usize::MAX).await.unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn an_application_keeps_requests_apart() {
    let place = Place::new().await;
    let _worker = Application::builder(place.on(Sums::builder()).await).build().await.unwrap();
    let front = Application::builder(place.with(Sums::builder(), place.temporal().client_only()).await);
    let front = front.require::<C>().build().await.unwrap();
    let ask = async |v, principal| {
        let mut response = front.start(a(v)).principal(principal).await.unwrap();
        let sum = response.next().await.unwrap().parse::<C>().unwrap();
        (sum.k, sum.v, response.outcome().await)
    };
    let answers = tokio::join!(ask(1, "one"), ask(10, "second"));
    assert_eq!(answers, ((3, 3, Outcome::Succeeded), (6, 30, Outcome::Succeeded)));
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn the_rest_api_sees_what_workers_do() {
    let place = Place::new().await;
    let _worker = place.on(Sums::builder()).await.build().await.unwrap();
    let front = place.with(Sums::builder(), place.temporal().client_only()).await.build().await.unwrap();
    let router = Server::new(front).router();
    let call = async |method, path, body| call(&router, method, path, body).await;
    let publish = json!({ "type": "A", "payload": { "k": 0, "v": 1 }, "correlation_id": "w" });
    let reply = call("POST", "artifacts/sync", publish).await;
    assert_eq!(reply["artifacts"].as_array().map(Vec::len), Some(4), "{reply}");
    let agents = &call("GET", "activity", Value::Null).await["agents"];
    assert_eq!((&agents[0]["succeeded"], &agents[1]["waiting_total"]), (&json!(1), &json!(1)), "{agents}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_request_goes_on_once_its_question_is_answered_over_rest() {
    #[agent(consumes(A), publishes(B), asks(B -> C))]
    async fn checked(_: &A, ctx: Ctx) -> flock::Result<B> {
        Ok(b(ctx.ask(b(0)).await?.v))
    }

    #[workflow(inputs(A), agents(checked), outputs(B))]
    struct Checking;

    let place = Place::new().await;
    let _worker = Application::builder(place.on(Checking::builder()).await).build().await.unwrap();
    let front = Application::builder(place.with(Checking::builder(), place.temporal().client_only()).await);
    let front = front.build().await.unwrap();
    let router = Server::new(front.flock().clone()).router();
    let mut response = front.start(a(1)).await.unwrap();
    front.flock().wait(response.correlation_id()).await.unwrap();

    let inbox = call(&router, "GET", "inbox", Value::Null).await;
    let route = format!("inbox/{}/answer", inbox["items"][0]["id"].as_str().unwrap());
    let answer = async || call(&router, "POST", &route, json!({ "payload": { "k": 0, "v": 7 } })).await;
    assert_eq!(answer().await["type"], "C");
    assert!(answer().await["detail"].as_str().unwrap().contains("answered already"));
    assert_eq!(response.next().await.unwrap().parse::<B>().unwrap().v, 7);
    assert_eq!(response.outcome().await, Outcome::Succeeded);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_missing_input_takes_one_answer_among_all_processes() {
    #[agent(consumes(B, C), publishes(D))]
    async fn signed(b: &B, c: &C) -> D {
        D { k: b.v, v: c.v }
    }

    let place = Place::new().await;
    let builder = || Flock::builder().agent(split).agent(signed);
    let worker = place.on(builder()).await.build().await.unwrap();
    let front = place.with(builder(), place.temporal().client_only()).await.build().await.unwrap();
    let (one, other) = (Server::new(worker.clone()).router(), Server::new(front).router());
    worker.publish(a(7)).correlation_id("w").await.unwrap();
    worker.wait("w").await.unwrap();

    let items = call(&other, "GET", "missing-inputs", Value::Null).await["items"].take();
    assert_eq!(items.as_array().map(Vec::len), Some(3), "{items}");
    let route = format!("missing-inputs/{}/answer", items[1]["id"].as_str().unwrap());
    let answer = |v| json!({ "payload": { "k": 0, "v": v } });
    let replies = tokio::join!(call(&one, "POST", &route, answer(1)), call(&other, "POST", &route, answer(2)));
    assert!(replies.0["id"].is_string() != replies.1["id"].is_string(), "{replies:?}");
    worker.wait("w").await.unwrap();
    let [made] = &worker.get_by_type::<D>().await.unwrap()[..] else { panic!("not one firing") };
    assert!(made.parents().iter().any(|parent| items[1]["subject"]["id"] == parent.to_string()));
    assert_eq!(call(&one, "GET", "missing-inputs", Value::Null).await["items"].as_array().map(Vec::len), Some(2));
}

/// Polls until the JSON at a pointer is as expected, since a shard takes a moment to hear of a commit.
async fn until(router: &Router, path: &str, pointer: &str, expected: Value) {
    let mut reply = Value::Null;
    for _ in 0..600 {
        reply = call(router, "GET", path, Value::Null).await;
        if reply.pointer(pointer) == Some(&expected) {
            return;
        }
        sleep_ms(50).await;
    }
    panic!("{pointer} of {path} is not {expected}: {reply}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn every_process_counts_and_finds_the_runs_of_all() {
    /// It fails at first on 0 and 1, and its retry on 1 never ends. It asks about 2.
    #[agent(consumes(A), publishes(B), asks(B -> C))]
    async fn moody(a: &A, tried: State<Mutex<HashSet<u32>>>, ctx: Ctx) -> Result<B, flock::BoxError> {
        let is_first = tried.lock().unwrap().insert(a.v);
        match a.v {
            0 | 1 if is_first => Err("not yet".into()),
            1 => std::future::pending().await,
            2 => Ok(b(ctx.ask(b(0)).await?.v)),
            _ => Ok(b(0)),
        }
    }
    #[workflow(inputs(A), agents(moody), outputs(B))]
    struct Inner;
    #[agent(consumes(C), publishes(B), calls(Inner))]
    async fn caller(_: &C, ctx: Ctx) -> flock::Result<B> {
        ctx.call(Inner, a(2)).await
    }

    let place = Place::new().await;
    let agents = || Flock::builder().agent(moody).agent(caller).state(Mutex::new(HashSet::<u32>::new()));
    let worker = place.on(agents()).await.build().await.unwrap();
    // The first record outlasts the prune.
    for (cascade, v) in [("open", 3), ("mended", 0), ("stopped", 1)] {
        worker.publish(a(v)).correlation_id(cascade).await.unwrap();
        _ = worker.run_until_idle().await;
    }
    let front = place.with(agents(), place.temporal().client_only()).await.build().await.unwrap();
    let router = Server::new(front).router();
    let post = async |path: &str| call(&router, "POST", path, json!({})).await;
    let get = async |path: &str| call(&router, "GET", path, Value::Null).await;
    let count =
        async |name: &str, count: u32| until(&router, "activity", &format!("/agents/{name}"), count.into()).await;
    count("0/failed", 2).await;

    post("correlations/mended/retry").await;
    count("0/mended", 1).await;
    post("correlations/stopped/retry").await;
    until(&router, "runs?state=running&correlation_id=stopped", "/items/0/agent", json!("moody")).await;
    assert_eq!(get("activity").await["agents"][0]["failed"], 0);
    let id = get("runs?state=running").await["items"][0]["id"].as_str().unwrap().to_owned();
    post("correlations/stopped/cancel").await;
    until(&router, &format!("runs/{id}"), "/items/1/superseded", json!(true)).await;
    until(&router, &format!("runs/{id}"), "/items/0/state", json!("cancelled")).await;
    count("0/cancelled", 1).await;
    let found = json!([{ "kind": "run", "id": id, "correlation_id": "stopped" }]);
    assert_eq!(get(&format!("ids/{}", &id[28..])).await["items"], found);
    let input = get(&format!("runs/{id}")).await["items"][0]["inputs"][0].as_str().unwrap().to_owned();
    assert_eq!(get(&format!("ids/{}", input[28..].to_uppercase())).await["items"][0]["id"], input);

    // And so does the last.
    _ = worker.run_until_idle().await;
    worker.publish(C { k: 0, v: 0 }).correlation_id("open").await.unwrap();
    _ = worker.run_until_idle().await;
    count("1/suspended", 1).await;
    count("2/suspended", 1).await;
    let waiting = get("runs?state=waiting&correlation_id=open").await["items"].take();
    assert_eq!((&waiting[0]["inner"]["caller_run_id"], &waiting[1]["agent"]), (&waiting[1]["id"], &json!("caller")));
    assert!(waiting[0]["started_at"].is_string() && waiting[1]["started_at"].is_string(), "{waiting}");
    assert_eq!(worker.prune(SystemTime::now() + Duration::from_secs(60)).await.unwrap(), 2);
    let moody_now = get("activity").await["agents"][0].take();
    assert_eq!(["succeeded", "mended", "cancelled"].map(|name| moody_now[name].as_u64().unwrap()), [1, 0, 0]);

    post("correlations/open/cancel").await;
    count("1/cancelled", 1).await;
    count("2/cancelled", 1).await;
    count("1/suspended", 0).await;
}
