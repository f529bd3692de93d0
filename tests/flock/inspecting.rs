//! `explain`, `lineage`, `events` and spans.

use flock::prelude::*;
use flock::{Error, Event};

use crate::log::Log;
use crate::scene::*;

#[tokio::test(start_paused = true)]
async fn explain_says_what_became_of_an_artifact() {
    #[agent(consumes(A))]
    async fn endless(_input: &A) {
        std::future::pending().await
    }
    let builder = agents!(
        Fires(consumes(A))
        Other(consumes(B))
        Picky(consumes(A, where = |a| a.v > 5))
        Tagged(consumes(A, tags("red")))
        Half(consumes(A, B))
        Brief(consumes(A, B, join(by = k, within = "1s")))
        Outsider(consumes(A))
    );
    let scene = Scene::new(builder.agent(endless)).await;
    let insiders = Visibility::private(["fires", "picky", "tagged", "half", "brief", "endless"]);
    scene.flock.publish(a(0)).id("a1").correlation_id("w").visibility(insiders).await.unwrap();
    sleep_ms(2000).await;
    let explain = async |agent| scene.flock.explain(agent, "a1").await.unwrap();

    for (agent, fired, sentence) in [
        ("fires", true, "fires fired on this A, and succeeded"),
        ("endless", true, "endless fired on this A, and the run has not ended"),
        ("other", false, "other does not consume A"),
        ("picky", false, "picky left this A alone, because it does not pass `where = |a| a.v > 5`"),
        ("tagged", false, "tagged left this A alone, because it does not pass `tags(\"red\")`"),
        ("half", false, "half holds A and lacks B"),
        ("brief", false, "brief let A a1 expire: no partner came inside the join's window"),
        (
            "outsider",
            false,
            "outsider may not see this A, which is private to fires, picky, tagged, half, brief, endless",
        ),
    ] {
        let explanation = explain(agent).await;
        assert_eq!((explanation.fired(), explanation.to_string().as_str()), (fired, sentence));
    }
    scene.flock.cancel("w").await.unwrap();
    assert_eq!(explain("half").await.to_string(), "half accepted this A, but its cascade was cancelled");
    assert!(matches!(scene.flock.explain("nobody", "a1").await, Err(Error::UnknownAgent(_))));
    assert!(matches!(scene.flock.explain("half", "a9").await, Err(Error::UnknownArtifact(_))));
}

#[tokio::test]
async fn lineage_has_each_ancestor_once() {
    let scene =
        Scene::new(agents!(L(consumes(A), publishes(B)) R(consumes(A), publishes(C)) G(consumes(B, C), publishes(D))))
            .await;
    scene.publish("a1 a2").await;
    scene.idle().await;
    let last = scene.flock.get_by_type::<D>().await.unwrap().remove(1);
    let lineage = scene.flock.lineage(last.id()).await.unwrap();
    assert_eq!(lineage.iter().map(|artifact| artifact.type_name()).collect::<Vec<_>>(), ["D", "B", "C", "A"]);
    assert_eq!(lineage[3].id(), "a2");
}

#[tokio::test]
async fn events_tell_a_cascade_in_order_and_end_with_the_flock() {
    let scene = Scene::new(agents!(X(consumes(A), publishes(B)))).await;
    let (mut events, mut told) = (scene.flock.events(), Vec::new());
    scene.publish("a1@w").await;
    scene.flock.shutdown().await.unwrap();
    while let Some(event) = events.next().await {
        told.push(match event {
            Event::Published(artifact) => artifact.type_name().to_owned(),
            Event::RunStarted { agent, .. } => format!("{agent} started"),
            Event::RunFinished(run) => format!("{} finished", run.agent()),
            other => format!("{other:?}"),
        });
    }
    assert_eq!(told, ["A", "x started", "B", "x finished", "Settled(\"w\")"]);
}

/// The `v` of each published `A` to the end of the stream, with what it has missed before them.
async fn read_to_end(mut events: flock::Events) -> (u64, Vec<u32>) {
    let (mut missed, mut values) = (0, Vec::new());
    while let Some(event) = events.next().await {
        match event {
            Event::Lagged(count) if values.is_empty() => missed += count,
            Event::Published(artifact) => values.push(artifact.downcast::<A>().unwrap().v),
            other => panic!("{other:?}"),
        }
    }
    (missed, values)
}

#[tokio::test]
async fn a_slow_reader_stalls_nobody_and_learns_how_much_it_missed() {
    let flock = Flock::builder().build().await.unwrap();
    let (slow, leaving, quick) = (flock.events(), flock.events(), tokio::spawn(read_to_end(flock.events())));
    flock.publish_many((0..66_000).map(a)).await.unwrap();
    drop(leaving);
    let late = flock.events();
    flock.publish(a(66_000)).await.unwrap();
    drop(flock);
    assert_eq!(quick.await.unwrap(), (0, Vec::from_iter(0..=66_000)));
    assert_eq!(read_to_end(late).await, (0, vec![66_000]));
    assert_eq!(read_to_end(slow).await, (465, Vec::from_iter(465..=66_000)));
}

#[tokio::test]
async fn a_reader_that_outlasts_the_others_gets_each_event_once() {
    let flock = Flock::builder().build().await.unwrap();
    let (behind, mut ahead) = (flock.events(), flock.events());
    flock.publish_many((0..1000).map(a)).await.unwrap();
    ahead.next().await.unwrap();
    drop(behind);
    drop(flock);
    assert_eq!(read_to_end(ahead).await, (0, Vec::from_iter(1..1000)));
}

#[tokio::test]
async fn publishes_and_runs_have_spans_without_payloads() {
    let log = Log::at(tracing::Level::INFO);
    let scene = Scene::new(agents!(X(consumes(A)))).await;
    scene.put("a1@w", a(987_654_321)).await;
    scene.idle().await;
    let log = log.text();
    assert!(log.contains("publish{type=\"A\" id=a1 correlation_id=w}"), "{log}");
    assert!(log.contains("run{agent=\"x\" correlation_id=w run_id="), "{log}");
    assert!(!log.contains("987654321"), "{log}");
}
