use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use flock_core::{Flock, State, agent};
use flock_server::{Identity, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;

use crate::shop::*;

async fn request(serving: &Serving, line: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(serving.address).await.unwrap();
    let text = format!("{line} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn reply(stream: &mut TcpStream) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"}") && stream.read_buf(&mut bytes).await.unwrap() > 0 {}
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = async || Server::new(shop().await);
    for (server, cause) in [
        (server().await.bind("0.0.0.0:0"), "`allow_anonymous(true)`"),
        (server().await.bind(taken.local_addr().unwrap()), "cannot listen on 127.0.0.1:"),
        (server().await.bind("8344"), "cannot listen on 8344"),
        (server().await.token("", Identity::operator()), "a `token` is empty"),
        (server().await.allow_origin("*"), "`allow_origin` takes"),
        (server().await.allow_host("a.test:1"), "`allow_host` takes"),
    ] {
        let error = server.run_until(pending()).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
#[should_panic(expected = "`allow_origin` takes")]
async fn a_router_with_a_malformed_setting_is_not_made() {
    _ = Server::new(shop().await).allow_origin("*").router();
}

#[tokio::test]
async fn a_connection_beyond_the_limit_is_turned_away() {
    let serving = Serving::start(staffed(shop().await).max_connections(1)).await;
    let mut first = request(&serving, "GET /health", "").await;
    assert!(reply(&mut first).await.starts_with("HTTP/1.1 200"));
    let refused = reply(&mut TcpStream::connect(serving.address).await.unwrap()).await;
    assert!(
        refused.starts_with("HTTP/1.1 503") && refused.ends_with(r#"{"detail":"too many connections"}"#),
        "{refused}"
    );
    serving.stop().await.unwrap();
}

#[tokio::test]
async fn a_client_that_stops_reading_its_reply_is_cut_off() {
    let flock = Flock::builder().build().await.unwrap();
    flock.publish(Order { item: "x".repeat(12 << 20), quantity: 1 }).await.unwrap();
    let serving = Serving::start(staffed(flock)).await;
    let mut stalled = request(&serving, "GET /api/v1/artifacts", "").await;
    stalled.readable().await.unwrap();
    pass(Duration::from_secs(100)).await;
    let cut = reply(&mut stalled).await;
    assert!(cut.starts_with("HTTP/1.1 200") && cut.contains("content-length: 1258") && cut.ends_with('x'));
    serving.stop().await.unwrap();
}

#[tokio::test]
async fn a_client_that_reads_only_after_sending_all_gets_its_refusal() {
    let serving = Serving::start(staffed(shop().await)).await;
    let mut stream = request(&serving, "POST /api/v1/artifacts", &"[],".repeat(5_000_000)).await;
    assert!(reply(&mut stream).await.starts_with("HTTP/1.1 413"));
    serving.stop().await.unwrap();
}

#[agent(consumes(Order), publishes(Order))]
async fn held(order: Order, barrier: State<Arc<Barrier>>) -> Order {
    barrier.wait().await;
    barrier.wait().await;
    order
}

#[tokio::test]
async fn stopping_lets_a_request_and_its_run_end_within_the_time_allowed() {
    for drain_timeout in [Duration::from_secs(60), Duration::ZERO] {
        let barrier = Arc::new(Barrier::new(2));
        let flock = Flock::builder().agent(held).state(barrier.clone()).build().await.unwrap();
        let serving = Serving::start(staffed(flock.clone()).drain_timeout(drain_timeout)).await;
        let mut waiting = request(&serving, "POST /api/v1/artifacts/sync", &order("tea", 1).to_string()).await;
        let mut idle = request(&serving, "GET /health", "").await;
        tokio::join!(barrier.wait(), reply(&mut idle));

        let stopped = tokio::spawn(serving.stop());
        assert_eq!(reply(&mut idle).await, "");
        if drain_timeout.is_zero() {
            assert!(stopped.await.unwrap().unwrap_err().to_string().contains("unfinished"));
        } else {
            barrier.wait().await;
            assert!(reply(&mut waiting).await.contains(r#""completed":true"#));
            stopped.await.unwrap().unwrap();
            assert_eq!(flock.get_by_type::<Order>().await.unwrap().len(), 2);
        }
    }
}
