//! Server-sent events of one publish, and the usage of one artifact.

use std::time::Duration;

use flock_core::{BoxError, Charge, EngineReply, EngineRequest, Flock, agent, flock_type};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::shop::{Answer, Client, Order, Serving, each, order, shop, staffed, text, with};

#[track_caller]
fn messages(answer: &Answer) -> Value {
    assert_eq!((answer.status, &answer.headers["content-type"]), (200, &"text/event-stream".parse().unwrap()));
    let frames = answer.text.strip_suffix("\n\n").unwrap().split("\n\n").filter(|frame| !frame.starts_with(':'));
    frames.map(|frame| frame.strip_prefix("data: ").unwrap().parse::<Value>().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_stream_has_what_descends_from_its_publish_as_far_as_the_caller_may_see() {
    let api = Client::new(staffed(shop().await).router());
    let into_chat = |order| with(order, json!({ "correlation_id": "chat" }));
    api.post("artifacts", into_chat(order("slow", 1))).await.ok();

    let open = api.post("artifacts/stream", into_chat(order("tea", 7))).await;
    let public = "following artifact run_started artifact run_finished run_started run_finished end";
    assert_eq!(each(&messages(&open), "/type"), public);
    assert!(!open.text.contains("secret") && !open.text.contains("slow"), "{}", open.text);
    assert_eq!(
        (&messages(&open)[0]["correlation_id"], &messages(&open)[7]["state"]),
        (&json!("chat"), &json!("active"))
    );

    let all = messages(&api.token("books").post("artifacts/stream", order("tea", 7)).await);
    let cleared =
        "following artifact run_started artifact run_finished run_started token text artifact run_finished end";
    assert_eq!(each(&all, "/type"), cleared);
    let expected = json!({
        "type": "text", "run_id": all[5]["run_id"], "agent": "auditor", "correlation_id": all[0]["correlation_id"],
        "output": "Margin", "item": 0, "path": "", "text": "secret",
    });
    assert_eq!((&all[7], &all[10]), (&expected, &json!({ "type": "end", "state": "completed" })));
}

#[tokio::test(start_paused = true)]
async fn an_artifact_is_followed_later_by_its_id_or_its_key_and_only_by_those_who_see_it() {
    let api = Client::new(staffed(shop().await).router());
    let keyed = api.token("acme").header("idempotency-key", "k");
    let first = keyed.post("artifacts/stream", order("slow", 1)).await;
    let route = format!("artifacts/{}/events", text(&messages(&first)[0]["id"]));
    for again in [keyed.post("artifacts/stream", order("slow", 1)).await, api.token("acme").get(&route).await] {
        assert_eq!(each(&messages(&again), "/type"), "following artifact artifact end");
        assert_eq!(messages(&again)[0], messages(&first)[0]);
    }
    keyed.post("artifacts/stream", order("rice", 1)).await.refused(409, "another request");
    api.token("globex").get(&route).await.refused(404, "artifact");
    api.post("artifacts/stream", order("tea", 0)).await.refused(400, "quantity");

    let paths = &api.get("/openapi.json").await.ok()["paths"];
    for operation in [&paths["/api/v1/artifacts/stream"]["post"], &paths["/api/v1/artifacts/{id}/events"]["get"]] {
        assert!(operation["responses"]["200"]["content"]["text/event-stream"].is_object());
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_has_pings() {
    #[agent(consumes(Order))]
    async fn idler(_: &Order) {
        tokio::time::sleep(Duration::from_secs(50)).await;
    }
    let api = Client::new(staffed(Flock::builder().agent(idler).build().await.unwrap()).router());
    assert_eq!(api.post("artifacts/stream", order("tea", 1)).await.text.matches("\n: ping\n").count(), 2);
}

#[flock_type]
struct Note {
    body: String,
}

#[tokio::test]
async fn text_reaches_a_real_client_while_the_run_is_still_writing() {
    #[agent(consumes(Order), publishes(Note), engine = write_for_ever)]
    struct Writer;

    async fn write_for_ever(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.emit_token(r#"{"body": "one\n\ndata: two"#);
        std::future::pending().await
    }

    let flock = Flock::builder().agent(Writer).build().await.unwrap();
    let serving = Serving::start(staffed(flock.clone())).await;
    let body = with(order("tea", 1), json!({ "correlation_id": "w" })).to_string();
    let head = format!("POST /api/v1/artifacts/stream HTTP/1.0\r\nhost: localhost\r\ncontent-length: {}", body.len());
    let mut socket = TcpStream::connect(serving.address).await.unwrap();
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    let (mut lines, mut last) = (BufReader::new(socket).lines(), Value::Null);
    while let Some(line) = lines.next_line().await.unwrap() {
        let Some(data) = line.strip_prefix("data: ") else { continue };
        last = data.parse().unwrap();
        if last["type"] == "text" {
            assert_eq!([&last["path"], &last["text"]], ["/body", "one\n\ndata: two"]);
            flock.cancel("w").await.unwrap();
        }
    }
    assert_eq!(last, json!({ "type": "end", "state": "cancelled" }));
    serving.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_usage_of_an_artifact_leaves_out_the_runs_that_the_caller_may_not_see() {
    #[agent(consumes(Order), publishes(Note, visibility = Labelled("finance")), per_tenant)]
    struct Pricer;
    #[agent(consumes(Note), labels("finance"))]
    struct Checker;

    async fn spend(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 10, output: 1 });
        let reply = EngineReply::new();
        Ok(if request.contract().outputs().is_empty() { reply } else { reply.with(Note { body: String::new() }) })
    }

    let api = Client::new(
        staffed(Flock::builder().agent(Pricer).agent(Checker).engine(spend).build().await.unwrap()).router(),
    );
    let route = |outcome: Value| format!("artifacts/{}/usage", text(&outcome["id"]));
    let public = route(api.sync(order("tea", 1)).await);
    for (caller, tokens) in [(api.clone(), 10), (api.token("books"), 20)] {
        let usage = caller.get(&public).await.ok();
        assert_eq!([&usage["own"]["input_tokens"], &usage["total"]["input_tokens"]], [tokens, tokens]);
        assert_eq!(usage["shared"]["calls"], 0);
    }
    let of_acme = route(api.token("acme").sync(order("tea", 1)).await);
    api.token("globex").get(&of_acme).await.refused(404, "artifact");
}
