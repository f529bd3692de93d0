//! A value that serde writes and cannot read again is refused by a durable store.

use std::collections::BTreeMap;

use flock::__private::serde::{Deserialize, Deserializer, de};
use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{Error, FailureKind, FlockBuilder};

use crate::temporal::Place;

#[flock_type]
struct Post {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
}

fn post(tags: usize) -> Post {
    Post { tags: vec!["tea".to_owned(); tags] }
}

const NO_TAGS: &str = "invalid Post: cannot be stored, since it does not read back: missing field `tags`";

/// The refusal by a durable store of a value that memory takes, without its common part.
async fn refusal<T: FlockType + Clone>(value: T) -> String {
    super::publish(value.clone()).await.unwrap();
    let flock = Flock::builder().store(MemoryBackend::new()).build().await.unwrap();
    let Err(Error::Invalid(error)) = flock.publish(value).await else { panic!("it was not refused as invalid") };
    assert!(flock.query(Query::new()).await.unwrap().is_empty());
    error.to_string().replace("cannot be stored, since it does not read back: ", "")
}

#[tokio::test]
async fn a_refusal_names_the_type_and_the_field_and_never_the_value() {
    #[flock_type]
    struct Blog {
        by_author: BTreeMap<String, Vec<Post>>,
    }
    #[flock_type]
    #[serde(tag = "kind")]
    enum Scan {
        Pages { by_number: BTreeMap<u32, String>, title: String },
    }
    #[flock_type]
    enum Level {
        #[serde(rename(serialize = "secret"))]
        High,
    }
    #[flock_type]
    struct Login {
        #[serde(deserialize_with = "refuse")]
        password: String,
    }
    fn refuse<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        let text = String::deserialize(deserializer)?;
        assert!(text != "fatal secret", "{text}");
        Err(de::Error::custom(text))
    }
    #[flock_type]
    struct Draft {
        #[serde(skip_deserializing)]
        #[flock(length(min = 1))]
        text: String,
    }

    let blog = Blog { by_author: [("a secret".to_owned(), vec![post(1), post(0)])].into() };
    assert_eq!(refusal(blog).await, "invalid Blog: `by_author.*`: missing field `tags`");
    let scan = Scan::Pages { by_number: [(7, "secret".to_owned())].into(), title: "secret".to_owned() };
    assert_eq!(refusal(scan).await, "invalid Scan: `by_number`: invalid type, expected u32");
    assert_eq!(refusal(Level::High).await, "invalid Level: unknown variant, expected `High`");
    assert_eq!(
        refusal(Login { password: "secret".to_owned() }).await,
        "invalid Login: `password`: its `Deserialize` refuses what its `Serialize` writes"
    );
    assert_eq!(
        refusal(Login { password: "fatal secret".to_owned() }).await,
        "invalid Login: its `Serialize` or `Deserialize` panicked"
    );
    assert_eq!(
        refusal(Draft { text: "secret".to_owned() }).await,
        "invalid Draft: `text`: it then breaks a field rule"
    );
}

#[tokio::test]
async fn a_list_with_one_such_value_publishes_none() {
    let flock = Flock::builder().store(MemoryBackend::new()).build().await.unwrap();
    let error = flock.publish_many([post(1), post(0)]).await.unwrap_err();
    assert!(matches!(error, Error::Item { index: 1, published: 0, .. }), "{error}");
    assert!(flock.get_by_type::<Post>().await.unwrap().is_empty());
}

#[flock_type]
struct Count(usize);

#[agent(consumes(Count), publishes(Post))]
async fn writer(count: &Count) -> Post {
    post(count.0)
}

#[agent(consumes(Count), publishes(Post), timeout = "1m")]
async fn timed_writer(count: &Count) -> Post {
    post(count.0)
}

#[agent(consumes(Count))]
async fn keeper(count: &Count, ctx: Ctx) -> flock::Result<()> {
    ctx.set("posts", &("a borrowed text", [&post(1), &post(count.0)]))
}

#[tokio::test]
async fn such_an_output_or_state_fails_its_own_run_and_no_other() {
    check_runs(Flock::builder().store(MemoryBackend::new())).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn on_temporal_too() {
    let place = Place::new().await;
    check_runs(place.on(Flock::builder()).await).await;
}

async fn check_runs(builder: FlockBuilder) {
    let flock = builder.agent(writer).agent(timed_writer).agent(keeper).build().await.unwrap();
    assert_eq!(flock.publish(post(0)).await.unwrap_err().to_string(), NO_TAGS);
    flock.publish_many([1, 0, 2].map(Count)).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    let mut failures =
        Vec::from_iter(failed.report().failures().iter().map(|it| (it.agent(), it.kind(), it.message())));
    failures.sort_by_key(|failure| failure.0);
    let expected = [
        ("keeper", FailureKind::Error, NO_TAGS),
        ("timed_writer", FailureKind::InvalidOutput, NO_TAGS),
        ("writer", FailureKind::InvalidOutput, NO_TAGS),
    ];
    assert_eq!(failures, expected);
    assert_eq!(flock.get_by_type::<Post>().await.unwrap().len(), 4);

    // `invoke` stores nothing unless it is asked to.
    flock.invoke(writer, Count(0)).await.unwrap();
    let error = flock.invoke(writer, Count(0)).publish_outputs(true).await.unwrap_err();
    assert!(error.to_string().ends_with(NO_TAGS), "{error}");
}
