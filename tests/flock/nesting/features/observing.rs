//! Traces, the console, conditions, explanations and webhooks.

use std::collections::BTreeSet;
use std::io::{Read, Seek};

use axum::routing::post;
use axum::{Json, Router};
use flock::otel::{Tracing, export_json_lines};
use flock::server::Webhook;
use flock::{Console, FlockBuilder, Until};
use serde_json::{Value, json};

use super::*;

/// The spans of a flock that has done `work`, in the order in which they ended.
async fn spans_of(builder: FlockBuilder, work: impl AsyncFnOnce(&Flock)) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("traces.db");
    let flock = builder.tracing(Tracing::new().file(&path)).build().await.unwrap();
    work(&flock).await;
    flock.shutdown().await.unwrap();
    let mut lines = Vec::new();
    export_json_lines(path, &mut lines).unwrap();
    let mut spans: Vec<Value> = String::from_utf8(lines).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    for span in &mut spans {
        span["attributes"] = span["attributes"].as_str().unwrap().parse().unwrap();
    }
    assert_eq!(BTreeSet::from_iter(spans.iter().map(|span| span["trace_id"].as_str())).len(), 1, "{spans:#?}");
    spans
}

#[tokio::test]
async fn inner_runs_are_spans_under_their_caller_and_only_a_question_reads_as_waiting() {
    let spans = spans_of(Flock::builder().agent(buyer).engine(Model::default()), async |flock| {
        order(flock, 7, "c").await;
        flock.answer(flock.inbox().await.unwrap()[0].id(), Verdict(true)).await.unwrap();
        flock.wait("c").await.unwrap();
    });
    let spans = spans.await;
    assert!(spans.iter().all(|span| span["correlation_id"] == "c" && span["error"].is_null()), "{spans:#?}");
    let describe = |span: &Value| {
        let local_name = |span: &Value| span["name"].as_str().unwrap().rsplit(['/', ' ']).next().unwrap().to_owned();
        let parent = spans.iter().find(|parent| parent["span_id"] == span["parent_id"]).unwrap();
        let ends =
            ["calling", "waiting"].into_iter().filter(|end| span["attributes"][format!("flock.run.{end}")] == true);
        format!("{} > {} {}", local_name(parent), local_name(span), ends.collect::<String>()).trim().to_owned()
    };
    let mut runs = Vec::from_iter(spans.iter().filter(|span| span["kind"] == "run").map(describe));
    runs.sort();
    let expected = [
        "Order > buyer",
        "Order > buyer calling",
        "buyer > pricer",
        "buyer > pricer calling",
        "pricer > guesser",
        "pricer > settle",
        "pricer > settle waiting",
    ];
    assert_eq!(runs, expected);
}

#[tokio::test]
async fn a_scheduled_caller_has_one_trace_and_a_workflow_as_a_tool_is_no_error() {
    #[agent(schedule(every = "1h", after = "1ms"), publishes(Price), tools(Pricing), engine = use_tool)]
    struct Timer;

    async fn use_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let tool = request.tools().await?.remove(0);
        let name = tool.parameters()["required"][0].as_str().unwrap().to_owned();
        tool.call(request.ctx(), json!({ name: 1 })).await?;
        Ok(EngineReply::new().with(Price(1)))
    }

    let spans = spans_of(Flock::builder().agent(Timer).engine(Model::default()), async |flock| {
        flock.run_until(Until::exists::<Price>(), Duration::from_secs(60)).await.unwrap();
    });
    let spans = spans.await;
    assert!(spans.iter().all(|span| span["error"].is_null()), "{spans:#?}");
    assert_eq!(spans.iter().filter(|span| span["attributes"]["flock.tool.suspended"] == true).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn only_the_run_that_has_asked_is_said_to_wait_for_a_person() {
    let flock = Flock::builder().agent(Pricer).engine(Model::default()).build().await.unwrap();
    let mut events = flock.events();
    order(&flock, 7, "c").await;
    let mut waiting = Vec::new();
    while waiting.len() < 2 {
        if let flock::Event::RunWaiting { agent, is_for_person, .. } = events.next().await.unwrap() {
            waiting.push(format!("{agent} {is_for_person}"));
        }
    }
    assert_eq!(waiting, ["pricer false", "pricer/settle true"]);
}

#[tokio::test(start_paused = true)]
async fn the_console_indents_inner_runs_under_the_id_of_the_outer_cascade() {
    let file = Arc::new(tempfile::tempfile().unwrap());
    let builder = Flock::builder().agent(Pricer).replace(Guesser, async |_| Ok(Net(1)));
    let flock = builder.component(Console::to(file.clone())).build().await.unwrap();
    order(&flock, 1, "c").await;
    flock.shutdown().await.unwrap();
    let mut printed = String::new();
    (&*file).rewind().and_then(|()| (&*file).read_to_string(&mut printed)).unwrap();
    let expected = "\
c         Order from external
            1
c         ▶ pricer on Order
c           ▶ pricer/guesser on Order
c           ✓ pricer/guesser in 0.00 s
c           ▶ pricer/settle on Order, Net
c           ✓ pricer/settle in 0.00 s
c         Price from pricer
            2
c         ✓ pricer in 0.00 s
";
    assert_eq!(printed, expected);
}

#[tokio::test(start_paused = true)]
async fn of_an_inner_workflow_only_a_question_meets_a_condition() {
    let flock = Flock::builder().agent(buyer).engine(Model::default()).build().await.unwrap();
    let holds = async |condition| flock.run_until(condition, Duration::from_secs(1)).await.is_ok();
    flock.publish(Order(13)).await.unwrap();
    assert!(!holds(Until::error().or(Until::exists::<Net>()).or(Until::count::<Price>(2))).await);
    flock.publish(Order(7)).correlation_id("c").await.unwrap();
    // The first hears of it, and the second finds it stored.
    for _ in 0..2 {
        assert!(holds(Until::exists::<Offer>().correlation_id("c")).await);
    }
    assert!(!holds(Until::exists::<Offer>().correlation_id("other")).await);
}

#[tokio::test(start_paused = true)]
async fn explain_finds_the_copy_of_an_agent_and_says_what_is_out_of_its_reach() {
    let flock = Flock::builder().agent(Pricer).engine(Model::default()).build().await.unwrap();
    order(&flock, 1, "c").await;
    let [outer, inner] = flock.query(Query::new().of::<Order>().with_inner()).await.unwrap().try_into().unwrap();
    let explained = flock.explain(Guesser, inner.id()).await.unwrap();
    assert_eq!(explained.to_string(), "pricer/guesser fired on this Order, and succeeded");
    let explained = flock.explain("pricer/guesser", outer.id()).await.unwrap();
    assert_eq!(explained.to_string(), "pricer/guesser does not get this Order, which is not in its own workflow");
}

#[tokio::test]
async fn a_webhook_gets_an_inner_question_with_its_outer_cascade_and_no_other_inner_artifact() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let webhook = Webhook::new(&format!("http://{}/", listener.local_addr().unwrap())).unwrap();
    let bodies = Arc::<std::sync::Mutex<Vec<Value>>>::default();
    let kept = bodies.clone();
    let keep = async move |Json(body): Json<Value>| kept.lock().unwrap().push(body);
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(keep))).into_future());

    let flock = Flock::builder().agent(buyer).engine(Model::default()).component(webhook).build().await.unwrap();
    order(&flock, 7, "c").await;
    flock.answer(flock.inbox().await.unwrap()[0].id(), Verdict(true)).await.unwrap();
    flock.shutdown().await.unwrap();
    let describe =
        |body: &Value| json!([body["event_type"], body["artifact"]["type"], body["outermost_correlation_id"]]);
    let mut received = Vec::from_iter(bodies.lock().unwrap().iter().map(describe));
    received.sort_by_key(Value::to_string);
    let expected = json!([
        ["artifact.created", "Order", null],
        ["artifact.created", "Price", null],
        ["question.answered", "Verdict", "c"],
        ["question.asked", "Offer", "c"],
    ]);
    assert_eq!(Value::from(received), expected);
}
