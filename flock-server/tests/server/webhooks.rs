//! Webhooks at an HTTP receiver.

mod outbox;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use flock_core::store::{Backend, MemoryBackend};
use flock_server::{Identity, Webhook};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::shop::*;

type Received = Arc<Mutex<Vec<(HeaderMap, String)>>>;

/// Answers the first request with `first`.
async fn receiver(first: StatusCode) -> (Webhook, Received) {
    let (listener, received) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Received::default());
    let (url, kept) = (format!("http://{}/hook", listener.local_addr().unwrap()), received.clone());
    let keep = async move |headers, body| {
        let mut kept = kept.lock().unwrap();
        kept.push((headers, body));
        if kept.len() == 1 { first } else { StatusCode::OK }
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/hook", post(keep))).into_future());
    (Webhook::new(&url).unwrap(), received)
}

async fn deliver(webhook: Webhook, received: &Received) -> Value {
    let flock = builder().component(webhook).build().await.unwrap();
    flock.publish(Order { item: "tea".into(), quantity: 7 }).await.unwrap();
    let mut shutdown = std::pin::pin!(flock.shutdown());
    // While this task yields, the paused clock cannot leap over a request in flight.
    while futures_util::FutureExt::now_or_never(&mut shutdown).is_none() {
        tokio::time::advance(Duration::from_millis(1)).await;
    }
    received.lock().unwrap().iter().map(|(_, body)| body.parse::<Value>().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn public_artifacts_go_out_signed_and_in_order_and_again_after_a_fault() {
    let (webhook, received) = receiver(StatusCode::NOT_FOUND).await;
    let events = deliver(webhook.secret("key"), &received).await;
    assert_eq!(
        (&*each(&events, "/artifact/type"), &*each(&events, "/sequence")),
        ("shop.Order shop.Order Invoice", "1 1 2")
    );
    assert_eq!(events[0], events[1]);
    for (headers, body) in received.lock().unwrap().iter() {
        let signature = hex::decode(&headers["x-flock-signature"].to_str().unwrap()["sha256=".len()..]).unwrap();
        Hmac::<sha2::Sha256>::new_from_slice(b"key").unwrap().chain_update(body).verify_slice(&signature).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_identity_widens_what_is_sent_a_type_narrows_it_and_a_refusal_is_final() {
    let (webhook, received) = receiver(StatusCode::BAD_REQUEST).await;
    let events = deliver(webhook.identity(Identity::operator()), &received).await;
    assert_eq!(each(&events, "/artifact/type"), "shop.Order Invoice Margin");
    let (webhook, received) = receiver(StatusCode::OK).await;
    assert_eq!(each(&deliver(webhook.only::<Invoice>(), &received).await, "/artifact/type"), "Invoice");
    assert!(!Webhook::new("ftp://key@host").unwrap_err().to_string().contains("key"));
}

#[tokio::test]
async fn a_name_carries_deliveries_to_a_new_url_and_the_store_has_no_url() {
    let rows = MemoryBackend::new();
    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let mistyped = || Webhook::new(&format!("http://{closed}/?key=hunter2")).unwrap().only::<Order>();
    let both = builder().component(mistyped().name("crm")).component(Arc::new(mistyped()));
    let flock = both.store(rows.clone()).build().await.unwrap();
    flock.publish(Order { item: "tea".into(), quantity: 1 }).await.unwrap();
    assert_eq!(flock.shutdown_within(Duration::ZERO).await.unwrap().undelivered(), 2);
    assert!(!format!("{:?}", rows.work().await.unwrap()).contains("hunter2"));

    let (mended, received) = receiver(StatusCode::OK).await;
    let flock = builder().component(mended.name("crm").only::<Order>()).store(rows.clone()).build().await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(received.lock().unwrap().len(), 1);
    assert_eq!(rows.work().await.unwrap().len(), 1, "what the other webhook is owed stays");
    assert!(builder().component(mistyped().name("")).build().await.is_err());
}

#[tokio::test]
async fn a_question_and_its_answer_are_events_of_their_own() {
    use crate::inbox::{Brief, Verdict, desk};

    let (webhook, received) = receiver(StatusCode::OK).await;
    let flock = desk().component(webhook).build().await.unwrap();
    flock.publish(Brief {}).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.answer(flock.inbox().await.unwrap()[0].id(), Verdict { stars: 1 }).await.unwrap();
    flock.shutdown().await.unwrap();
    let events: Value = received.lock().unwrap().iter().map(|(_, body)| body.parse::<Value>().unwrap()).collect();
    assert_eq!(each(&events, "/artifact/type"), "Brief Draft Verdict Draft");
    assert_eq!(each(&events, "/event_type"), "artifact.created question.asked question.answered artifact.created");
}
