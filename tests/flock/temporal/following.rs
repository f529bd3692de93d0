//! Following a publish, and asking for its usage, where runs execute in another process.

use flock::prelude::*;
use flock::{BoxError, Charge, Event, Following};

use super::Place;
use crate::following::tell;
use crate::scene::*;

async fn echo(request: EngineRequest) -> Result<EngineReply, BoxError> {
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 1, output: 1 });
    request.emit_token("{");
    Ok(EngineReply::new().with_json(&request.contract().outputs()[0], &request.artifacts()[0].to_json()?)?)
}

/// In no order, since the store's events may come after those of the next run.
async fn told(mut following: Following) -> String {
    let mut told = Vec::new();
    while let Some(event) = following.next().await {
        assert!(!matches!(event, Event::Lagged(_)));
        told.push(tell(&event));
    }
    told.sort();
    told.join(" ")
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_client_follows_artifacts_and_a_worker_its_runs_too() {
    let place = Place::new().await;
    let builder =
        || agents!(First(consumes(A), publishes(B)) Join(consumes(C, B, join(by = k)), publishes(D))).engine(echo);
    let worker = place.on(builder()).await.build().await.unwrap();
    let client = place.with(builder(), place.temporal().client_only()).await.build().await.unwrap();

    let at_client = client.publish(A { k: 1, v: 1 }).id("a").correlation_id("chat").follow().await.unwrap();
    let at_worker = worker.publish(A { k: 2, v: 2 }).correlation_id("chat").follow().await.unwrap();
    let (at_client, at_worker) = (tokio::spawn(told(at_client)), tokio::spawn(told(at_worker)));
    client.run_until_idle().await.unwrap();
    client.publish_many([C { k: 1, v: 7 }, C { k: 2, v: 8 }]).await.unwrap();

    assert_eq!(at_client.await.unwrap(), ")first )join A1 B1 D7");
    assert_eq!(at_worker.await.unwrap(), ")first )join A2 B2 D8 Token Token first( join(");
    assert_eq!(told(client.follow("a").await.unwrap()).await, "A1 B1 D7");
    assert_eq!(client.usage_of("a").await.unwrap().own().calls(), 2);
}
