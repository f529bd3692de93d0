//! Errors that a caller can tell apart, and their causes.

use std::error::Error as StdError;
use std::io;

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::testing::Replay;
use flock::{Document, Error, Failure, Image, TopicPattern};

use crate::scene::*;

fn cause<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    std::iter::successors(Some(error), |&error| error.source()).find_map(|error| error.downcast_ref())
}

#[agent(consumes(A))]
async fn load(_: &A) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::NotFound, "no such order"))
}

#[tokio::test]
async fn an_agents_own_error_is_in_the_chain_of_causes() {
    let flock = Flock::builder().agent(load).build().await.unwrap();
    let invoked = flock.invoke(load, a(1)).await.unwrap_err();
    flock.publish(a(1)).await.unwrap();
    let awaited = Error::from(flock.run_until_idle().await.unwrap_err());
    assert_eq!(cause::<Failure>(&awaited).unwrap().agent(), "load");
    for error in [invoked, awaited] {
        assert_eq!(cause::<io::Error>(&error).unwrap().kind(), io::ErrorKind::NotFound);
        assert_eq!(format!("{error:?}"), "load failed: no such order");
    }
}

#[tokio::test]
async fn a_publish_tells_a_wrong_option_from_an_id_that_is_taken() {
    let flock = Flock::builder().build().await.unwrap();
    assert!(matches!(flock.publish(a(1)).tags([""]).await, Err(Error::Refused(_))));
    flock.publish(a(1)).id("one").await.unwrap();
    assert!(matches!(flock.publish(b(1)).id("one").await, Err(Error::IdTaken(_))));

    let reader = Flock::reader(MemoryBackend::new()).unwrap();
    assert!(matches!(reader.publish(a(1)).await, Err(Error::ReadOnly)));
}

#[flock_type]
struct Small {
    #[flock(range(max = 9))]
    n: u8,
}

#[tokio::test]
async fn publish_many_gives_the_error_of_the_item_as_its_source() {
    let flock = Flock::builder().build().await.unwrap();
    let error = flock.publish_many([Small { n: 1 }, Small { n: 10 }]).await.unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), "invalid Small: `n`: must be at most 9");
}

#[test]
fn a_file_that_cannot_be_used_says_which_and_why() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    for error in [Image::open(&missing).unwrap_err(), Replay::open(&missing).unwrap_err()] {
        assert!(matches!(&error, Error::File { path, .. } if *path == missing), "{error}");
        assert_eq!(cause::<io::Error>(&error).unwrap().kind(), io::ErrorKind::NotFound);
    }
    assert!(matches!(Document::from_bytes(*b"PK\x03\x04"), Err(Error::InvalidArgument(_))));
    assert!(Document::from_bytes(*b"\xef\xbb\xbf\r\n%PDF-1.7").is_ok());
    assert!(matches!(Image::from_bytes(b"text".to_vec()), Err(Error::InvalidArgument(_))));
    assert!(matches!(Image::from_bytes(vec![0; 64 << 20]), Err(Error::TooLarge { .. })));
    assert!(matches!(TopicPattern::new(""), Err(Error::InvalidArgument(_))));
}

/// Is it urgent?
#[decision]
struct Urgent;

#[agent(consumes(A))]
async fn misuse(_: &A, ctx: Ctx, kept: State<std::sync::OnceLock<Ctx>>) {
    assert!(matches!(ctx.set("", &1), Err(Error::InvalidArgument(_))));
    assert!(matches!(ctx.set("key", &"x".repeat(2 << 20)), Err(Error::TooLarge { max_bytes: 1_048_576, .. })));
    ctx.set("key", "text").unwrap();
    let mismatch = ctx.get::<u32>("key").await.unwrap_err();
    assert!(matches!(&mismatch, Error::StateMismatch { key, .. } if key == "key"));
    assert!(cause::<serde_json::Error>(&mismatch).is_some());
    assert!(matches!(ctx.decision::<Urgent>(), Err(Error::NoDecision { question: "Urgent", .. })));
    kept.set(ctx).unwrap();
}

#[agent(consumes(B))]
async fn too_late(_: &B, kept: State<std::sync::OnceLock<Ctx>>) {
    assert!(matches!(kept.get().unwrap().set("key", &1), Err(Error::AttemptEnded { .. })));
}

#[tokio::test]
async fn each_misuse_of_a_ctx_has_its_own_error() {
    let flock = Flock::builder().state(std::sync::OnceLock::<Ctx>::new()).build().await.unwrap();
    flock.invoke(misuse, a(1)).await.unwrap();
    flock.invoke(too_late, b(1)).await.unwrap();
}

#[agent(consumes(A))]
async fn fails_once(_: &A, has_run: State<std::sync::OnceLock<()>>) -> Result<(), &'static str> {
    if has_run.set(()).is_ok() { Err("not yet") } else { Ok(()) }
}

#[tokio::test]
async fn a_run_that_has_succeeded_since_is_not_retryable() {
    let flock = Flock::builder().agent(fails_once).state(std::sync::OnceLock::<()>::new()).build().await.unwrap();
    flock.publish(a(1)).await.unwrap();
    let failure = flock.run_until_idle().await.unwrap_err().report().failures()[0].clone();
    flock.retry(&failure).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert!(matches!(flock.retry(&failure).await, Err(Error::NotRetryable { agent, .. }) if agent == "fails_once"));
}
