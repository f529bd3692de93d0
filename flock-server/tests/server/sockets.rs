use std::time::Duration;

use flock_core::store::RunQuery;
use flock_core::{Decision, Flock, Visibility, agent, decision};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::shop::*;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

async fn connect(serving: &Serving, query: &str, protocols: &str) -> tungstenite::Result<Socket> {
    let mut request = format!("ws://{}/ws{query}", serving.address).into_client_request()?;
    request.headers_mut().insert("sec-websocket-protocol", protocols.parse().unwrap());
    Ok(connect_async(request).await?.0)
}

/// Until the socket closes. An artifact goes by its type.
async fn all(mut socket: Socket) -> String {
    let mut seen = Vec::new();
    while let Some(Ok(Message::Text(message))) = socket.next().await {
        let event: Value = message.parse().unwrap();
        seen.push(event["artifact"]["type"].as_str().unwrap_or(text(&event["type"])).to_owned());
    }
    seen.join(" ")
}

#[tokio::test]
async fn each_caller_hears_what_it_may_see() {
    let flock = shop().await;
    let serving = Serving::start(staffed(flock.clone())).await;
    let anonymous = tokio::spawn(all(connect(&serving, "", "flock").await.unwrap()));
    let mut root = connect(&serving, "", "flock, bearer.cm9vdA").await.unwrap();
    assert!(connect(&serving, "", "flock, bearer.d3Jvbmc").await.is_err());
    root.next().await.unwrap().unwrap();

    flock.publish(Order { item: "tea".into(), quantity: 7 }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.publish(Order { item: "flaky".into(), quantity: 1 }).visibility(Visibility::tenant("acme")).await.unwrap();
    serving.stop().await.unwrap();
    let start = "shop.Order run_started Invoice run_finished run_started";
    assert_eq!(anonymous.await.unwrap(), format!("live {start} run_finished settled"));
    let hidden = "shop.Order run_started WorkflowError run_finished settled";
    assert_eq!(all(root).await, format!("{start} token Margin run_finished settled {hidden}"));
}

#[tokio::test]
async fn a_client_catches_up_from_the_last_artifact_that_it_had() {
    let flock = shop().await;
    let serving = Serving::start(staffed(flock.clone()).max_connections(2)).await;
    let last = flock.publish(Order { item: "tea".into(), quantity: 7 }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let socket = connect(&serving, &format!("?after={}", last.id()), "flock").await.unwrap();
    let _second = connect(&serving, "", "flock").await.unwrap();
    assert!(connect(&serving, "", "flock").await.unwrap_err().to_string().contains("503"));
    serving.stop().await.unwrap();
    assert_eq!(all(socket).await, "Invoice live");
}

#[tokio::test]
async fn large_and_small_artifacts_arrive_whole_and_in_order() {
    let flock = Flock::builder().build().await.unwrap();
    let serving = Serving::start(staffed(flock.clone())).await;
    let first = flock.publish(Order { item: "tea".into(), quantity: 1 }).await.unwrap();
    let live = connect(&serving, "", "flock").await.unwrap();
    // A fragment may end inside a character.
    let item = |index: usize| format!("{index}{}", "€".repeat(if index % 70 < 2 { 50_000 } else { index }));
    for index in 0..200 {
        flock.publish(Order { item: item(index), quantity: 1 }).await.unwrap();
    }
    let late = connect(&serving, &format!("?after={}", first.id()), "flock").await.unwrap();
    for socket in [live, late] {
        let items = socket.filter_map(async |message| {
            let event: Value = message.unwrap().to_text().unwrap().parse().unwrap();
            event["artifact"]["payload"]["item"].as_str().map(str::to_owned)
        });
        assert!(items.take(200).collect::<Vec<_>>().await.into_iter().eq((0..200).map(item)));
    }
    serving.stop().await.unwrap();
}

#[tokio::test]
async fn a_client_that_stops_reading_is_cut_off() {
    let flock = Flock::builder().build().await.unwrap();
    let serving = Serving::start(staffed(flock.clone()).max_connections(1)).await;
    let stalled = connect(&serving, "", "flock").await.unwrap();
    // More than the kernel buffers.
    flock.publish(Order { item: "x".repeat(12 << 20), quantity: 1 }).await.unwrap();
    pass(Duration::from_secs(100)).await;
    assert_eq!(all(stalled).await, "live");
    connect(&serving, "", "flock").await.unwrap();
    serving.stop().await.unwrap();
}

#[tokio::test]
async fn a_run_does_not_give_away_the_hidden_answer_that_let_it_start() {
    /// Is it a fraud?
    #[decision]
    struct Fraud;
    #[agent(consumes(Order, Payment), decides(Fraud), labels("finance"))]
    async fn judge(_: &Order, _: &Payment) -> Decision<Fraud> {
        Decision::new([(Fraud::YES, 1.0)])
    }
    #[agent(consumes(Order, when(Fraud::YES), where = |it| it.quantity == 1 || panic!("its gate fails")), labels("finance"))]
    async fn police(_: &Order) {}

    let flock = Flock::builder().agent(judge).agent(police).build().await.unwrap();
    let serving = Serving::start(staffed(flock.clone())).await;
    let anonymous = tokio::spawn(all(connect(&serving, "", "flock").await.unwrap()));
    for quantity in [1, 2] {
        let order = flock.publish(Order { item: "tea".into(), quantity }).await.unwrap();
        let payment = flock.publish_json("Payment", serde_json::json!({})).reply_to(order.id());
        payment.visibility(Visibility::labelled(["finance"])).await.unwrap();
        _ = flock.run_until_idle().await;
    }
    assert_eq!(flock.runs(RunQuery::new().agent("police")).await.unwrap().len(), 2);
    serving.stop().await.unwrap();
    assert_eq!(anonymous.await.unwrap().replace(" settled", ""), "live shop.Order shop.Order");
}

#[tokio::test]
async fn inner_artifacts_are_sent_only_on_request_and_inner_questions_always() {
    let flock = crate::nesting::mall().await;
    let serving = Serving::start(staffed(flock.clone())).await;
    flock.publish_json("Basket", 1.into()).id("first").await.unwrap();
    flock.run_until_idle().await.unwrap();
    let mut readers = Vec::new();
    for query in ["?after=first", "?after=first&with_inner=true"] {
        let mut socket = connect(&serving, query, "flock").await.unwrap();
        let mut stored = 0;
        while !socket.next().await.unwrap().unwrap().to_text().unwrap().contains(r#""live""#) {
            stored += 1;
        }
        readers.push((stored, tokio::spawn(all(socket))));
    }
    flock.publish_json("Basket", 7.into()).await.unwrap();
    flock.run_until_idle().await.unwrap();
    serving.stop().await.unwrap();

    let mut seen = Vec::new();
    for (stored, reader) in readers {
        let types = Vec::from_iter(
            reader.await.unwrap().split(' ').filter(|it| it.starts_with(char::is_uppercase)).map(String::from),
        );
        seen.push(format!("{stored}, {}", types.join(" ")));
    }
    assert_eq!(seen, ["1, Basket Offer", "6, Basket Order Order Offer"]);
}

#[tokio::test]
async fn a_wait_and_a_tool_call_are_told_to_those_who_may_see_them() {
    let flock = crate::inbox::desk().build().await.unwrap();
    let serving = Serving::start(staffed(flock.clone())).await;
    let anonymous = tokio::spawn(all(connect(&serving, "", "flock").await.unwrap()));
    let mut acme = connect(&serving, "", "flock, bearer.YWNtZQ").await.unwrap();
    acme.next().await.unwrap().unwrap();

    flock.publish(Order { item: "tea".into(), quantity: 1 }).visibility(Visibility::tenant("acme")).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.answer(flock.inbox().await.unwrap()[0].id(), flock_core::Approval::granted()).await.unwrap();
    serving.stop().await.unwrap();
    assert_eq!(anonymous.await.unwrap(), "live");
    let asks = "shop.Order run_started flock.ToolCall run_waiting settled";
    let goes_on = "flock.Approval run_started tool_call tool_call Draft run_finished settled";
    assert_eq!(all(acme).await, format!("{asks} {goes_on}"));
}
