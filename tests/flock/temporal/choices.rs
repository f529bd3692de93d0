//! Races, rounds and missing items on Temporal. `gates.rs` compares what fires with the local driver.

use std::time::Duration;

use flock::prelude::*;
use flock::store::RunQuery;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Place;
use crate::progress::{Note, checker, gatherer, onlooker, splitter, stylist, worker, writer};
use crate::scene::*;

struct Track {
    has_started: Notify,
    dropped: UnboundedSender<()>,
}

struct SendsOnDrop(UnboundedSender<()>);

impl Drop for SendsOnDrop {
    fn drop(&mut self) {
        _ = self.0.send(());
    }
}

#[agent(consumes(A), publishes(B))]
async fn tortoise(_: &A, track: State<Track>) -> B {
    let _guard = SendsOnDrop(track.dropped.clone());
    track.has_started.notify_one();
    std::future::pending().await
}

#[agent(consumes(A), publishes(B))]
async fn hare(_: &A, track: State<Track>) -> B {
    track.has_started.notified().await;
    b(1)
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn the_loser_of_a_race_is_stopped_while_it_executes() {
    let (place, (dropped, mut drops)) = (Place::new().await, unbounded_channel());
    let builder = agents!(Judge(consumes(A, first(B)))).agent(tortoise).agent(hare);
    let scene = Scene::new(place.on(builder.state(Track { has_started: Notify::new(), dropped })).await).await;
    scene.publish("a1@w").await;
    scene.flock.wait("w").await.unwrap();
    tokio::time::timeout(Duration::from_secs(5), drops.recv()).await.unwrap();
    let runs = scene.flock.runs(RunQuery::new()).await.unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.agent())), ["hare", "judge"]);
    assert_eq!(scene.flock.status("w").await.unwrap().state(), CascadeState::Completed);
}

async fn notes(builder: flock::FlockBuilder, script: &str) -> Vec<String> {
    let place = Place::new().await;
    let scene = Scene::new(place.on(builder).await).await;
    scene.publish(script).await;
    _ = scene.flock.wait("w").await;
    let mut notes = Vec::from_iter(scene.flock.get_by_type::<Note>().await.unwrap().iter().map(|note| note.0.clone()));
    notes.sort();
    notes
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_run_knows_its_round_and_what_it_is_missing() {
    let cycle = Flock::builder().agent(writer).agent(stylist).agent(checker).agent(onlooker);
    assert_eq!(notes(cycle, "d1@w").await, ["1 seen from 1", "2 seen from 1", "3 seen from 1"]);
    let fan_out = Flock::builder().agent(splitter).agent(worker).agent(gatherer);
    assert_eq!(notes(fan_out, "a1@w:3").await, ["3 came, worker lost item 3"]);
}
