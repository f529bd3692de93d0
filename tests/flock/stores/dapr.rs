//! Dapr, against a mock of its sidecar. `boards` has the scenarios that it shares with PostgreSQL.

mod sidecar;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flock::Flock;
use flock::store::{Backend, Batch, Query, Work};
use flock::stores::Dapr;
use serde_json::Value;
use tokio::sync::Barrier;

pub(super) use self::sidecar::sidecar;
use self::sidecar::{Fault, Hold, Shared};
use crate::scene::*;

pub(super) async fn connect(url: &str) -> Dapr {
    Dapr::connect_to(url, "statestore", "board").await.unwrap()
}

async fn drive(url: &str, board: &str) -> Flock {
    Flock::builder().store(connect(url).await.board(board)).build().await.unwrap()
}

/// Of every `A`, in the order in which a new reader finds them.
async fn values(url: &str) -> Vec<u32> {
    values_of(&Flock::reader(connect(url).await).unwrap()).await
}

async fn values_of(flock: &Flock) -> Vec<u32> {
    flock.get_by_type::<A>().await.unwrap().iter().map(|a| a.v).collect()
}

/// Runs `meanwhile` while the sidecar holds the first request of `slow` that `applies`.
async fn overtake<T>(
    state: &Shared,
    applies: fn(&Value) -> bool,
    slow: impl Future<Output = T>,
    meanwhile: impl Future,
) -> T {
    let barrier = Arc::new(Barrier::new(2));
    state.lock().unwrap().hold = Some(Hold { applies, barrier: barrier.clone() });
    let meanwhile = async {
        barrier.wait().await;
        meanwhile.await;
        barrier.wait().await;
    };
    tokio::join!(slow, meanwhile).0
}

fn swaps_head(body: &Value) -> bool {
    body.to_string().contains("first-write")
}

fn reads_pages(body: &Value) -> bool {
    body["keys"][0].as_str().is_some_and(|key| key != "board.head")
}

#[tokio::test]
async fn dapr_conforms_with_and_without_encryption() {
    for encrypts in [false, true] {
        let (url, state) = sidecar().await;
        state.lock().unwrap().encrypts = encrypts;
        let open = async |name: &str| Dapr::connect_to(&url, "statestore", name).await.unwrap();
        flock::testing::check_store(open).await.unwrap();
    }
}

#[tokio::test]
async fn a_value_that_grows_when_it_is_escaped_fits_the_items() {
    #[flock::flock_type]
    struct Text(String);

    let (url, state) = sidecar().await;
    state.lock().unwrap().encrypts = true;
    let text = "\"\\".repeat(400_000);
    drive(&url, "default").await.publish(Text(text.clone())).await.unwrap();
    assert!(drive(&url, "default").await.get_by_type::<Text>().await.unwrap()[0].0 == text);
}

#[tokio::test]
async fn a_commit_lands_once_or_fails_whatever_becomes_of_its_answer() {
    let (url, state) = sidecar().await;
    let flock = drive(&url, "default").await;
    for (v, fault, lands) in [(1, Fault::AnswerLost, true), (2, Fault::NotSaved, false), (3, Fault::Retried, true)] {
        state.lock().unwrap().fault = Some(fault);
        assert_eq!(flock.publish(a(v)).await.is_ok(), lands, "{fault:?}");
    }
    assert_eq!([values(&url).await, values_of(&flock).await], [[1, 3], [1, 3]]);
}

#[tokio::test]
async fn pruning_frees_the_keys() {
    let (url, state) = sidecar().await;
    let (flock, reader) = (drive(&url, "default").await, Flock::reader(connect(&url).await).unwrap());
    flock.publish(a(1)).await.unwrap();
    let last = flock.publish(a(2)).await.unwrap();
    assert_eq!(values_of(&reader).await, [1, 2]);
    assert_eq!(flock.prune(last.created_at()).await.unwrap(), 1);
    assert_eq!((values_of(&reader).await, state.lock().unwrap().items.len()), (vec![2], 2));
}

#[tokio::test]
async fn a_batch_that_changes_nothing_is_committed_and_does_not_grow_the_log() {
    let (url, state) = sidecar().await;
    let store = connect(&url).await;
    store.lead().await.unwrap();
    let mut start = Batch::default();
    start.new_work.push(Work { key: "job".to_owned(), data: "{}".to_owned() });
    store.write(start).await.unwrap();
    let end = async |number, key: &str| {
        let mut batch = Batch::default();
        (batch.number, batch.done_work) = (number, vec![key.to_owned()]);
        store.write(batch).await
    };
    for (number, key, keys, work) in [(1, "unknown", 2, 1), (2, "job", 3, 0), (3, "job", 3, 0)] {
        end(number, key).await.unwrap();
        assert_eq!(store.last_batch().await.unwrap(), number);
        assert_eq!(connect(&url).await.work().await.unwrap().len(), work);
        assert_eq!(state.lock().unwrap().items.len(), keys);
    }
    state.lock().unwrap().fault = Some(Fault::NotSaved);
    end(4, "unknown").await.unwrap_err();
}

#[tokio::test]
async fn a_misspelt_component_is_named() {
    let error = Dapr::connect_to(&sidecar().await.0, "misspelt", "board").await.unwrap_err().to_string();
    assert!(error.contains("`misspelt`") && error.contains("ERR_STATE_STORE_NOT_FOUND"), "{error}");
}

#[tokio::test]
async fn of_two_who_find_the_store_empty_the_slower_loses_nothing_of_the_faster() {
    for board in ["east", "west"] {
        let (url, state) = sidecar().await;
        let faster = async { drive(&url, "east").await.publish(a(1)).await.unwrap() };
        let slower = overtake(&state, swaps_head, drive(&url, board), faster).await;
        slower.publish(a(2)).await.unwrap();
        assert_eq!(values(&url).await, [1, 2], "{board}");
    }
}

#[tokio::test]
async fn a_commit_goes_after_that_of_another_board_and_fails_after_a_takeover() {
    let (url, state) = sidecar().await;
    let (east, west) = (drive(&url, "east").await, drive(&url, "west").await);
    let publish = async |flock: &Flock, v| flock.publish(a(v)).await;
    overtake(&state, swaps_head, publish(&east, 2), publish(&west, 1)).await.unwrap();
    overtake(&state, swaps_head, publish(&east, 0), drive(&url, "east")).await.unwrap_err();
    publish(&west, 3).await.unwrap();
    assert_eq!(values(&url).await, [1, 2, 3]);
}

#[tokio::test]
async fn a_board_reads_on_while_another_prunes() {
    let (url, state) = sidecar().await;
    let (east, west) = (drive(&url, "east").await, drive(&url, "west").await);
    east.publish(a(1)).await.unwrap();
    west.publish(a(2)).await.unwrap();
    let kept = east.publish(a(3)).await.unwrap();
    west.publish(a(4)).await.unwrap();
    assert_eq!(overtake(&state, reads_pages, values_of(&west), east.prune(kept.created_at())).await, [2, 3, 4]);
}

#[tokio::test]
async fn blackboards_of_different_names_share_nothing() {
    let (url, _) = sidecar().await;
    drive(&url, "default").await.publish(a(1)).await.unwrap();
    let other = Flock::builder().store(Dapr::connect_to(&url, "statestore", "other").await.unwrap());
    assert!(other.build().await.unwrap().query(Query::new()).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_older_store_is_the_default_board_and_others_may_join_it() {
    for version in 1..=3 {
        let (url, state) = sidecar().await;
        let fixture = std::fs::read(format!("fixtures/format-{version}.dapr.json")).unwrap();
        state.lock().unwrap().items = serde_json::from_slice(&fixture).unwrap();
        let ids = async || {
            let all = Flock::reader(connect(&url).await).unwrap().query(Query::new()).await.unwrap();
            Vec::from_iter(all.iter().map(|artifact| artifact.id().to_string()))
        };
        let (mut expected, work) = (ids().await, connect(&url).await.work().await.unwrap());
        assert!(expected.len() > 5 && work.len() > 1);

        let joined = drive(&url, "joined").await;
        assert_eq!(joined.prune(SystemTime::now() + Duration::from_secs(1 << 30)).await.unwrap(), 0);
        joined.publish(a(1)).id("first").await.unwrap();
        assert_eq!(connect(&url).await.lead().await.unwrap(), work);
        drive(&url, "default").await.publish(a(2)).id("second").await.unwrap();
        expected.extend(["first".to_owned(), "second".to_owned()]);
        assert_eq!(ids().await, expected);
    }
}
