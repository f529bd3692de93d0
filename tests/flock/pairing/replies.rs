//! What `reply_to` takes from the artifact that it names, and what it refuses.

use flock::Error;
use flock::prelude::*;
use flock::store::{MemoryBackend, Query};

use crate::scene::*;

fn approvals() -> flock::FlockBuilder {
    agents! {
        Split(consumes(A), publishes(B, fan_out = 2), labels("care"), visibility = Inherit)
        Pay(consumes(B, C), labels("care"))
    }
}

const CONSENT: C = C { k: 0, v: 0 };

#[tokio::test(start_paused = true)]
async fn a_reply_is_a_child_with_its_parents_cascade_and_visibility() {
    let backend = MemoryBackend::new();
    let scene = Scene::new(approvals().store(backend.clone())).await;
    let (flock, care) = (&scene.flock, Visibility::labelled(["care"]));
    flock.publish(a(0)).correlation_id("w").visibility(care.clone()).await.unwrap();
    scene.idle().await;
    let items = flock.get_by_type::<B>().await.unwrap();

    flock.publish(CONSENT).id("inherits").reply_to(items[0].id()).await.unwrap();
    let public = flock.publish_many([CONSENT]).reply_to(items[1].id()).visibility(Visibility::Public).await.unwrap();
    assert_eq!(public[0].visibility(), &Visibility::Public);
    scene.idle().await;

    let stored = Flock::reader(backend).unwrap().query(Query::new().ids(["inherits"])).await.unwrap().remove(0);
    assert_eq!((stored.produced_by(), stored.parents()), ("external", &[items[0].id().clone()][..]));
    assert_eq!((stored.correlation_id(), stored.visibility()), (&"w".into(), &care));
    assert_eq!(flock.lineage("inherits").await.unwrap().len(), 3);
    let explanation = flock.explain("pay", "inherits").await.unwrap();
    assert_eq!(explanation.reply_to(), Some(items[0].id()));
    let expected = format!("pay fired on this C, and succeeded\nthis C is a reply to {}", items[0].id());
    assert_eq!(explanation.to_string(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_cannot_be_placed_is_refused_and_stores_nothing() {
    let scene = Scene::new(approvals()).await;
    let flock = &scene.flock;
    scene.publish("a1@w").await;
    scene.idle().await;
    let items = flock.get_by_type::<B>().await.unwrap();

    assert!(matches!(flock.publish(CONSENT).reply_to("nothing").await, Err(Error::UnknownArtifact(_))));
    let elsewhere = flock.publish(CONSENT).reply_to("a1").correlation_id("v").await.unwrap_err().to_string();
    assert!(elsewhere.contains("is in the cascade `w`, and not in `v`"), "{elsewhere}");
    let too_high = flock.publish(CONSENT).reply_to("a1").await.unwrap_err().to_string();
    let (first, second) = (items[0].id(), items[1].id());
    let why = format!("could pair with several inputs (`{first}`, `{second}`); say which it answers with `reply_to`");
    assert_eq!(too_high, format!("at pay, this C {why}"));
    flock.cancel("w").await.unwrap();
    assert!(matches!(flock.publish(CONSENT).reply_to(first).await, Err(Error::Cancelled(_))));
    assert!(flock.get_by_type::<C>().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_id_that_is_published_again_is_not_ambiguous() {
    let scene = Scene::new(approvals()).await;
    scene.publish("c1@w a1@w").await;
    assert_eq!(scene.idle().await.expired().len(), 1);
    scene.publish("c1@w").await;
    assert_eq!(scene.flock.get_by_type::<C>().await.unwrap().len(), 1);
}

/// Each turn replies to the last answer, so its history is the whole chat.
#[tokio::test]
async fn what_an_artifact_carries_does_not_grow_with_its_history() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board");
    let builder = agents! {
        Think(consumes(A), publishes(B, fan_out = 2))
        Look(consumes(A), publishes(C))
        Say(consumes(B, C), publishes(D))
    };
    let scene = Scene::new(builder.store(flock::stores::Sqlite::open(&path).await.unwrap())).await;
    scene.publish("a1@chat").await;
    for _ in 0..60 {
        scene.idle().await;
        let last = scene.flock.query(Query::new().of::<D>().newest_first().limit(1)).await.unwrap().remove(0);
        scene.flock.publish(a(0)).reply_to(last.id()).await.unwrap();
    }
    let connection = rusqlite::Connection::open(path).unwrap();
    let mut statement =
        connection.prepare("SELECT length(header) FROM flock_artifacts WHERE kind = 'D' ORDER BY position").unwrap();
    let sizes: Vec<i64> = statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(sizes[59] < sizes[4] + 50, "{sizes:?}");
}
