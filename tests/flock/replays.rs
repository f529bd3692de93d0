//! A replay gives what the recorded run gave, or fails.

mod context;
mod lacking;
mod tools;

use std::path::Path;

use flock::prelude::*;
use flock::testing::{Invented, Recorder, Replay};
use flock::{BoxError, Engine, FlockBuilder};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

#[flock_type]
struct Message(String);

#[flock_type]
struct Reply(String);

#[agent(consumes(Message), publishes(Reply))]
struct Desk;

fn reply(text: impl ToString) -> Result<EngineReply, BoxError> {
    Ok(EngineReply::new().with(Reply(text.to_string())))
}

/// Replies with the messages that it can see, in their order.
async fn echoes(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let context = request.context().await?;
    let messages = context.iter().chain(request.artifacts()).filter_map(|it| it.downcast::<Message>());
    reply(messages.map(|message| message.0.clone()).collect::<Vec<_>>().join(" "))
}

/// Has each chat in a cascade of its own, and gives its last reply.
async fn chat(builder: FlockBuilder, chats: &[&[&str]]) -> Result<Vec<String>, String> {
    let flock = builder.build().await.map_err(|error| error.to_string())?;
    let mut replies = Vec::new();
    for messages in chats {
        let cascade = flock.publish(Message(messages[0].into())).await.unwrap().correlation_id().clone();
        for text in &messages[1..] {
            idle(&flock).await?;
            flock.publish(Message((*text).into())).correlation_id(&cascade).await.unwrap();
        }
        idle(&flock).await?;
        replies.push(last_reply(&flock).await.0.clone());
    }
    Ok(replies)
}

async fn idle(flock: &Flock) -> Result<(), String> {
    flock.run_until_idle().await.map(drop).map_err(|error| error.to_string())
}

async fn last_reply(flock: &Flock) -> Artifact<Reply> {
    flock.get_by_type::<Reply>().await.unwrap().pop().unwrap()
}

fn desk(engine: impl Engine) -> FlockBuilder {
    Flock::builder().agent(Desk).engine(engine)
}

/// Rewrites a recording with only the fields that format 2 had.
fn to_format_2(path: impl AsRef<Path>) {
    let rewrite = |line: &str| {
        let line: Value = line.parse().unwrap();
        let only = |json: &Value, fields: [&str; 4]| Value::from_iter(fields.map(|field| (field, json[field].clone())));
        let old_call = |call| only(call, ["after_calls", "tool", "arguments", "result"]);
        let mut old = only(&line, ["agent", "request", "calls", "outputs"]);
        old["tool_calls"] = line["tool_calls"].as_array().into_iter().flatten().map(old_call).collect();
        old["version"] = json!(2);
        format!("{old}\n")
    };
    let old: String = std::fs::read_to_string(&path).unwrap().lines().map(rewrite).collect();
    std::fs::write(path, old).unwrap();
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(expected), "{error}");
}

#[tokio::test]
async fn examples_and_the_instructions_of_the_builder_are_compared() {
    let taught =
        |builder: FlockBuilder, text: &str| builder.examples(Desk, [(Message("a".into()), Reply(text.into()))]);
    let file = NamedTempFile::new().unwrap();
    chat(taught(desk(Recorder::create(&file, echoes).unwrap()), "A"), &[&["b"]]).await.unwrap();
    let replay = || desk(Replay::open(&file).unwrap());
    assert_eq!(chat(taught(replay(), "A"), &[&["b"]]).await.unwrap(), ["b"]);
    assert_fails(chat(taught(replay(), "other"), &[&["b"]]).await, "in its examples;");
    assert_fails(chat(replay(), &[&["b"]]).await, "in its examples;");
    assert_fails(chat(taught(replay(), "A").instructions(Desk, "Shout."), &[&["b"]]).await, "in its instructions;");
}

/// The command line reuses a stored result for as long as this stays the same.
#[test]
fn a_stand_in_describes_what_makes_its_results() {
    let file = NamedTempFile::new().unwrap();
    let recorder = |seed| Recorder::create(file.path(), Invented::new(seed)).unwrap().describe();
    let replay = |seed| Replay::open(file.path()).unwrap().or_record(Invented::new(seed)).describe();
    assert_eq!(recorder(1), Invented::new(1).describe());
    assert_eq!(replay(1), Invented::new(1).describe());
    assert_ne!(recorder(1), recorder(2));
    assert_ne!(Replay::open(file.path()).unwrap().describe(), replay(1));
}
