//! `or_record` adds what a recording lacks.

use std::sync::{Arc, Mutex};

use flock::Contract;

use super::*;

/// Notes what it is asked for.
#[derive(Clone, Default)]
struct Model(Arc<Mutex<Vec<String>>>);

impl Engine for Model {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        self.0.lock().unwrap().push(request.input::<Message>()?.0.clone());
        echoes(request).await
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        self.0.lock().unwrap().push(format!("prepare {}", contracts[0].agent()));
        Ok(())
    }
}

/// The last replies, and what the model was asked for.
async fn complete(file: &NamedTempFile, chats: &[&[&str]]) -> (Vec<String>, Vec<String>) {
    let model = Model::default();
    let replies = chat(desk(Replay::open(file).unwrap().or_record(model.clone())), chats).await.unwrap();
    (replies, model.0.lock().unwrap().clone())
}

#[tokio::test]
async fn only_what_is_lacking_goes_to_the_engine() {
    let file = NamedTempFile::new().unwrap();
    assert_eq!(complete(&file, &[&["a", "yes"], &["a"]]).await.1, ["prepare desk", "a", "yes"]);
    let first = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, first.trim_end()).unwrap();

    let (replies, asked) = complete(&file, &[&["b", "yes"], &["a", "yes"]]).await;
    assert_eq!(replies, ["b yes", "a yes"]);
    assert_eq!(asked, ["prepare desk", "b", "yes"]);
    let both = std::fs::read_to_string(&file).unwrap();
    assert!(both.starts_with(&first) && both.lines().count() == 4, "{both}");
    assert_eq!(complete(&file, &[&["b", "yes"], &["a", "yes"]]).await, (replies, vec![]));
}

#[tokio::test]
async fn it_mends_an_old_recording_that_is_ambiguous() {
    let file = NamedTempFile::new().unwrap();
    complete(&file, &[&["a", "yes"], &["b", "yes"]]).await;
    to_format_2(&file);
    assert_eq!(complete(&file, &[&["b", "yes"], &["a", "yes"]]).await.1, ["prepare desk", "yes", "yes"]);
    let replayed = chat(desk(Replay::open(&file).unwrap()), &[&["a", "yes"], &["b", "yes"]]).await;
    assert_eq!(replayed.unwrap(), ["a yes", "b yes"]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_gets_another_reply_than_the_one_that_failed() {
    #[agent(consumes(Message), publishes(Reply), retries = 1)]
    async fn picky(message: &Message, ctx: Ctx) -> Result<Reply, BoxError> {
        let reply: Reply = ctx.generate(message).await?;
        if reply.0 == "bad" { Err("it is bad".into()) } else { Ok(reply) }
    }

    let says = |text: &'static str| move |_| std::future::ready(reply(text));
    let file = NamedTempFile::new().unwrap();
    let builder = || Flock::builder().agent(picky);
    assert_fails(chat(builder().engine(Recorder::create(&file, says("bad")).unwrap()), &[&["a"]]).await, "it is bad");
    let first_attempt = std::fs::read_to_string(&file).unwrap().lines().next().unwrap().to_owned();
    std::fs::write(&file, first_attempt).unwrap();
    let replay = || Replay::open(&file).unwrap();
    assert_eq!(chat(builder().engine(replay().or_record(says("good"))), &[&["a"]]).await.unwrap(), ["good"]);
    assert_eq!(chat(builder().engine(replay()), &[&["a"]]).await.unwrap(), ["good"]);
}
