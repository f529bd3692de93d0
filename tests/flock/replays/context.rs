//! The context is part of a request.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flock::{Context, Visibility};

use super::*;

async fn record(chats: &[&[&str]]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    chat(desk(Recorder::create(&file, echoes).unwrap()), chats).await.unwrap();
    file
}

/// An engine whose every reply is another.
fn counts() -> impl Engine {
    let count = AtomicU32::new(0);
    move |_| std::future::ready(reply(count.fetch_add(1, Ordering::Relaxed)))
}

#[tokio::test]
async fn each_chat_gets_its_own_replies_in_any_order() {
    let file = record(&[&["refund", "yes"], &["delete", "yes"], &["yes"]]).await;
    let replayed = chat(desk(Replay::open(&file).unwrap()), &[&["yes"], &["delete", "yes"], &["refund", "yes"]]).await;
    assert_eq!(replayed.unwrap(), ["yes", "delete yes", "refund yes"]);
    assert_fails(chat(desk(Replay::open(&file).unwrap()), &[&["yes", "yes"]]).await, "in its context; record it again");
}

#[tokio::test]
async fn the_order_of_turns_counts_even_if_only_their_replies_are_read() {
    #[agent(consumes(Message), publishes(Reply), context = Context::past().of::<Reply>())]
    struct Forgetful;

    let file = NamedTempFile::new().unwrap();
    let builder = Flock::builder().agent(Forgetful).engine(Recorder::create(&file, echoes).unwrap());
    chat(builder, &[&["a", "b", "last"], &["b", "a"]]).await.unwrap();
    let builder = || Flock::builder().agent(Forgetful).engine(Replay::open(&file).unwrap());
    assert_eq!(chat(builder(), &[&["a", "b", "last"]]).await.unwrap(), ["last"]);
    assert_fails(chat(builder(), &[&["b", "a", "last"]]).await, "in its context");
}

#[tokio::test(start_paused = true)]
async fn it_does_not_matter_which_run_ended_first() {
    #[flock_type]
    struct Part(u64);
    #[flock_type]
    struct Checked(u64);

    #[agent(consumes(Message), publishes(Part, fan_out = 3))]
    async fn split(_: &Message) -> Vec<Part> {
        [0, 1, 2].map(Part).into()
    }

    #[agent(consumes(Part), publishes(Checked))]
    async fn check(part: &Part, shift: State<u64>) -> Checked {
        tokio::time::sleep(Duration::from_secs((part.0 + *shift) % 3)).await;
        Checked(part.0)
    }

    #[flock_type]
    struct Count(usize);

    #[agent(consumes(Message, all(Checked)), publishes(Count))]
    async fn count(_: &Message, all: Vec<Checked>) -> Count {
        Count(all.len())
    }

    #[agent(consumes(Count), publishes(Reply))]
    struct Reporter;

    let builder = |shift: u64| Flock::builder().agent(split).agent(check).agent(count).agent(Reporter).state(shift);
    let file = NamedTempFile::new().unwrap();
    chat(builder(0).engine(Recorder::create(&file, echoes).unwrap()), &[&["go"]]).await.unwrap();
    for shift in [1, 2] {
        assert_eq!(chat(builder(shift).engine(Replay::open(&file).unwrap()), &[&["go"]]).await.unwrap(), ["go"]);
    }
}

#[tokio::test]
async fn context_that_the_engine_did_not_read_is_not_compared() {
    let file = NamedTempFile::new().unwrap();
    chat(desk(Recorder::create(&file, counts()).unwrap()), &[&["a", "b"]]).await.unwrap();
    assert_eq!(chat(desk(Replay::open(&file).unwrap()), &[&["b", "a"]]).await.unwrap(), ["0"]);
}

#[tokio::test]
async fn a_reply_is_as_restricted_as_its_context() {
    async fn visibility(engine: impl Engine) -> Visibility {
        let flock = desk(engine).build().await.unwrap();
        for (text, visibility) in [("secret", Visibility::private(["desk"])), ("again", Visibility::Public)] {
            flock.publish(Message(text.into())).correlation_id("chat").visibility(visibility).await.unwrap();
            idle(&flock).await.unwrap();
        }
        last_reply(&flock).await.visibility().clone()
    }

    let file = NamedTempFile::new().unwrap();
    assert_eq!(visibility(Recorder::create(&file, echoes).unwrap()).await, Visibility::private(["desk"]));
    assert_eq!(visibility(Replay::open(&file).unwrap()).await, Visibility::private(["desk"]));
    to_format_2(&file);
    assert_eq!(visibility(Replay::open(&file).unwrap()).await, Visibility::private(["desk"]));
}

#[tokio::test]
async fn equal_requests_get_the_replies_of_their_own_cascade_and_tenant() {
    #[agent(consumes(Message), publishes(Reply), per_tenant)]
    struct Shared;

    async fn ask(engine: impl Engine, askers: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let flock = Flock::builder().agent(Shared).engine(engine).build().await.unwrap();
        for (tenant, cascade) in askers {
            let publish = flock.publish(Message("hello".into())).visibility(Visibility::tenant(*tenant));
            publish.correlation_id(*cascade).await.unwrap();
            idle(&flock).await?;
        }
        Ok(flock.get_by_type::<Reply>().await.unwrap().iter().map(|reply| reply.0.clone()).collect())
    }

    let file = NamedTempFile::new().unwrap();
    ask(Recorder::create(&file, counts()).unwrap(), &[("acme", "a"), ("acme", "b"), ("initech", "c")]).await.unwrap();
    let replayed = ask(Replay::open(&file).unwrap(), &[("initech", "d"), ("acme", "b"), ("acme", "a")]).await;
    assert_eq!(replayed.unwrap(), ["2", "1", "0"]);
    assert_fails(ask(Replay::open(&file).unwrap(), &[("globex", "a")]).await, "in its tenant");
}

#[tokio::test]
async fn an_old_recording_fails_where_context_may_have_decided_its_reply() {
    let file = record(&[&["refund", "yes"], &["delete", "yes"]]).await;
    to_format_2(&file);
    assert_fails(chat(desk(Replay::open(&file).unwrap()), &[&["delete", "yes"]]).await, "its different replies");

    let file = record(&[&["refund", "yes"], &["delete"]]).await;
    to_format_2(&file);
    let replay = || desk(Replay::open(&file).unwrap());
    assert_eq!(chat(replay(), &[&["refund", "yes"], &["refund", "yes"]]).await.unwrap(), ["refund yes"; 2]);
    assert_fails(chat(replay(), &[&["refund", "yes"], &["delete", "yes"]]).await, "given in another context");
}

#[tokio::test]
async fn an_old_recording_gives_its_replies_in_order_if_there_is_no_context() {
    let file = NamedTempFile::new().unwrap();
    chat(desk(Recorder::create(&file, counts()).unwrap()), &[&["a"], &["a"]]).await.unwrap();
    to_format_2(&file);
    let builder = desk(Replay::open(&file).unwrap()).context(Context::none());
    assert_eq!(chat(builder, &[&["a"], &["a"], &["a"]]).await.unwrap(), ["0", "1", "1"]);
}
