//! What large bodies may cost, and how they share the server.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use flock_core::{Flock, agent, flock_type};
use flock_server::Server;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::shop::*;

const MIB: usize = 1 << 20;

/// A body that comes in these chunks, each after its pause in seconds.
fn paced(chunks: Vec<(u64, Bytes)>) -> Body {
    Body::from_stream(stream::iter(chunks).then(async |(seconds, chunk)| {
        sleep(Duration::from_secs(seconds)).await;
        Ok::<_, Infallible>(chunk)
    }))
}

/// An order with a field that it ignores. Each of the `lists` counts as five values.
fn padded(item: &str, lists: usize) -> String {
    format!(r#"{{"type":"shop.Order","payload":{{"item":"{item}","quantity":1,"pad":[{}0]}}}}"#, "[],".repeat(lists))
}

#[tokio::test]
async fn a_body_with_too_many_values_is_refused_on_every_route() {
    let api = Client::new(Server::new(shop().await).router());
    let body = Bytes::from(padded("tea", 840_000));
    for path in ["artifacts", "artifacts/sync", "agents/billing/run", "correlations/c/retry"] {
        for api in [&api, &api.header("x-idempotency-key", "k")] {
            api.send("POST", path, body.clone()).await.refused(413, "4194304 JSON values");
        }
    }
    let in_a_string =
        with(order("tea", 1), json!({ "visibility": { "$serde_json::private::RawValue": padded("", 840_000) } }));
    api.post("artifacts", in_a_string).await.refused(413, "JSON values");
    api.send("POST", "artifacts", padded("tea", 838_000)).await.ok();
}

#[tokio::test]
async fn a_long_document_and_a_long_list_pass() {
    #[flock_type]
    struct Study {
        text: String,
        readings: Vec<u32>,
    }
    #[agent(consumes(Study))]
    async fn file(_: &Study) {}

    let flock = Flock::builder().agent(file).build().await.unwrap();
    let api = Client::new(Server::new(flock.clone()).router());
    // Inside a string, none of this counts as a value or as nesting.
    let text = r#"\"[{,:[{,:[{,:[{,:"#.repeat(300_000);
    let body = json!({ "type": "Study", "payload": { "text": text, "readings": Vec::from_iter(0..1_000_000) } });
    api.post("artifacts", body).await.ok();
    let study = &flock.get_by_type::<Study>().await.unwrap()[0];
    assert!(study.text == text && study.readings.iter().copied().eq(0..1_000_000));
}

#[tokio::test(start_paused = true)]
async fn costly_bodies_take_turns_for_as_long_as_the_server_holds_them() {
    let api = Client::new(Server::new(shop().await).router());
    let order = padded("slow", 500_000);
    let seconds_for = async |count, path, body: String| {
        let started = Instant::now();
        let answers = join_all((0..count).map(|_| api.send("POST", path, body.clone()))).await;
        (started.elapsed().as_secs(), Vec::from_iter(answers.iter().map(|answer| answer.status)))
    };
    // The agent takes 20 seconds. A published value belongs to the flock, and the input of `run` does not.
    assert_eq!(seconds_for(2, "artifacts/sync", order.clone()).await, (20, vec![200, 200]));
    let run = format!(r#"{{"inputs":[{order}]}}"#);
    assert_eq!(seconds_for(2, "agents/billing/run", run).await, (40, vec![200, 200]));
}

#[tokio::test(start_paused = true)]
async fn a_body_that_finds_no_room_for_a_minute_is_told_to_come_back() {
    #[agent(consumes(Order))]
    async fn ponder(_: &Order) {
        sleep(Duration::from_secs(100)).await;
    }

    let api = Client::new(Server::new(Flock::builder().agent(ponder).build().await.unwrap()).router());
    let run = format!(r#"{{"inputs":[{}]}}"#, padded("tea", 500_000));
    let send = async |seconds, body: &str| {
        api.send("POST", "agents/ponder/run", paced(vec![(seconds, body.to_owned().into())])).await
    };
    let small = format!(r#"{{"inputs":[{}]}}"#, padded("tea", 1));
    let (first, second, small) = tokio::join!(send(0, &run), send(1, &run), send(2, &small));
    second.refused(503, "busy with other large bodies");
    assert_eq!((first.status, small.status, &second.headers["retry-after"]), (200, 200, &"1".parse().unwrap()));
}

#[tokio::test(start_paused = true)]
async fn more_half_read_bodies_than_there_is_room_for_all_get_their_answer() {
    let api = Client::new(Server::new(shop().await).router());
    let chunks = vec![(0, Bytes::from(vec![b'x'; 8 * MIB])), (1, Bytes::from_static(b"x"))];
    for answer in join_all((0..18).map(|_| api.send("POST", "artifacts", paced(chunks.clone())))).await {
        answer.refused(422, "JSON object");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_sender_is_cut_off_only_when_it_is_in_the_way() {
    let api = Client::new(Server::new(shop().await).router());
    let large = Bytes::from(order(&"x".repeat(MIB), 1).to_string());
    let send = |chunks| api.send("POST", "artifacts", paced(chunks));
    send(vec![(0, large.slice(..MIB)), (59, large.slice(MIB..))]).await.ok();
    send(vec![(0, large.slice(..MIB)), (61, large.slice(MIB..))]).await.refused(408, "longer than 60s");

    let mut dripping = vec![(1, Bytes::from_static(b" ")); 100];
    dripping[0] = (0, vec![b' '; 8 * MIB + 1].into());
    let crowd = join_all((0..9).map(|_| send(dripping.clone())));
    let seconds_for = async |body| {
        let started = Instant::now();
        send(vec![(1, body)]).await.ok();
        started.elapsed().as_secs()
    };
    let (crowd, small, large) =
        tokio::join!(crowd, seconds_for(order("tea", 1).to_string().into()), seconds_for(large));
    assert_eq!((small, large), (1, 2));
    assert!(crowd.iter().any(|answer| answer.text.contains("each MiB must arrive within 2s")));
    assert!(crowd.iter().all(|answer| answer.status == 408));
}
