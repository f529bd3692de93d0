//! Webhooks of a flock that has several processes.

use std::time::Duration;

use axum::Router;
use axum::routing::post;
use flock::prelude::*;
use flock::server::Webhook;
use tokio::net::TcpListener;
use tokio::sync::mpsc::unbounded_channel;

use super::Place;
use crate::receiver::WebhookReceiver;
use crate::scene::*;

#[agent(consumes(A), publishes(B, fan_out = 3))]
async fn triple(input: &A) -> Vec<B> {
    vec![b(input.v); 3]
}

async fn worker(place: &Place, url: &str) -> Flock {
    let builder = Flock::builder().agent(triple).component(Webhook::new(url).unwrap().name("crm"));
    place.on(builder).await.build().await.unwrap()
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn two_workers_send_each_artifact_once_and_in_order() {
    let (place, receiver) = (Place::new().await, WebhookReceiver::start().await);
    let workers = [worker(&place, &receiver.url).await, worker(&place, &receiver.url).await];
    for index in 0..12 {
        workers[index % 2].publish(a(index as u32)).correlation_id(format!("c{}", index % 3)).await.unwrap();
    }
    let embargo = Visibility::after(Duration::from_millis(100), Visibility::Public);
    workers[0].publish(C { k: 0, v: 0 }).visibility(embargo).await.unwrap();
    while receiver.count() < 12 * 4 + 1 {
        sleep_ms(20).await;
    }
    for worker in &workers {
        worker.shutdown().await.unwrap();
    }
    receiver.assert_has_all_of(&workers[0]).await;
    assert_eq!(receiver.count(), 12 * 4 + 1);

    // The lease was given up, so a short-lived process need not wait for it.
    let last = worker(&place, &receiver.url).await;
    last.publish(C { k: 0, v: 0 }).correlation_id("c0").await.unwrap();
    last.shutdown().await.unwrap();
    receiver.assert_has_all_of(&last).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn another_worker_takes_over_from_one_that_died_in_mid_delivery() {
    let (place, receiver) = (Place::new().await, WebhookReceiver::start().await);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let doomed = worker(&place, &format!("http://{}/", listener.local_addr().unwrap())).await;
    let (request_sender, mut requests) = unbounded_channel();
    let hang = async move || {
        request_sender.send(()).unwrap();
        std::future::pending::<()>().await
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(hang))).into_future());
    doomed.publish(a(1)).correlation_id("c").await.unwrap();
    doomed.wait("c").await.unwrap();
    requests.recv().await.unwrap();
    drop(doomed);

    let successor = worker(&place, &receiver.url).await;
    while receiver.count() < 4 {
        sleep_ms(20).await;
    }
    receiver.assert_has_all_of(&successor).await;
}
