//! Tests of the three endings, and the script that the recording is made from.
//!
//! After a change to the desk, `RECORD=1 cargo test --features sqlite --example refund_desk` makes the recording anew.

use std::time::Duration;

use flock::store::{Backend, MemoryBackend, RunQuery};
use flock::testing::Recorder;
use flock::{Charge, Engine};
use serde_json::json;

use super::desk::Status;
use super::*;

const PAST_THE_DEADLINE: Duration = Duration::from_secs(6 * 60);

async fn open(engine: impl Engine, store: impl Backend, bank: &Bank) -> Flock<RefundDesk> {
    desk::builder(engine, bank.clone()).store(store).build().await.unwrap()
}

fn replay() -> Replay {
    Replay::open(RECORDING).unwrap().call_tools()
}

fn payments(bank: &Bank) -> u32 {
    bank.0.lock().unwrap().values().sum()
}

/// Makes both complaints and stops. A second flock on the same file then answers.
async fn after_a_restart(approval: Approval) -> (Status, u32) {
    let (folder, bank) = (tempfile::tempdir().unwrap(), Bank::default());
    let store = async || Sqlite::open(folder.path().join("desk.db")).await.unwrap();
    let flock = open(replay(), store().await, &bank).await;
    for complaint in COMPLAINTS {
        complain(&flock, complaint).await.unwrap();
    }
    flock.shutdown().await.unwrap();
    drop(flock);
    assert_eq!(payments(&bank), 1_200);

    let bank = Bank::default();
    let flock = open(replay(), store().await, &bank).await;
    decide(&flock, approval).await.unwrap();
    let runs = flock.runs(RunQuery::new()).await.unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.usage().calls())), [3, 3]);
    (flock.get_by_type::<Resolution>().await.unwrap()[1].status.clone(), payments(&bank))
}

#[tokio::test]
async fn an_approved_refund_is_paid() {
    assert_eq!(after_a_restart(Approval::granted()).await, (Status::Refunded, 48_000));
}

#[tokio::test]
async fn a_denied_refund_is_not_paid() {
    assert_eq!(after_a_restart(Approval::denied(REASON)).await, (Status::Denied, 0));
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_nobody_decides_is_escalated() {
    let bank = Bank::default();
    let flock = open(replay(), MemoryBackend::default(), &bank).await;
    complain(&flock, COMPLAINTS[1]).await.unwrap();
    tokio::time::sleep(PAST_THE_DEADLINE).await;
    decide(&flock, Approval::granted()).await.unwrap();
    assert_eq!((flock.get_by_type::<Escalation>().await.unwrap().len(), payments(&bank)), (1, 0));
}

/// Does what a model would: it looks the order up, asks for the refund, and writes the letter.
async fn script(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let model_call = async |turn: &str| {
        let charge = async {
            request.reserve_call("script/clerk", 300, 30).await?.charge(Charge::Tokens { input: 300, output: 30 });
            flock::Result::<()>::Ok(())
        };
        request.turn(turn, charge).await
    };
    let (order, tools) = (request.input::<Complaint>()?.order, request.tools().await?);
    model_call("look up").await?;
    let found = tools[0].call(request.ctx(), json!({ "order": order })).await?;
    let cents: u32 = found.to_string().split(' ').find_map(|word| word.parse().ok()).ok_or("it has no price")?;
    model_call("refund").await?;
    let (status, letter) = match tools[1].call(request.ctx(), json!({ "order": order, "cents": cents })).await {
        Ok(_) => (Status::Refunded, "We are sorry. Your money is on its way back."),
        Err(error) if error.to_string().contains(REASON) => {
            (Status::Denied, "Please send it in, and we will repair it.")
        }
        Err(_) => (Status::Undecided, "We need a little longer, and will call you."),
    };
    model_call("write").await?;
    Ok(EngineReply::new().with(Resolution { order, status, letter: letter.to_owned() }))
}

#[tokio::test(start_paused = true)]
async fn the_recording_is_that_of_the_script() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording.jsonl");
    let [small, large] = COMPLAINTS;
    let cases =
        [(small, None), (large, Some(Approval::granted())), (large, Some(Approval::denied(REASON))), (large, None)];
    for (complaint, approval) in cases {
        let store = MemoryBackend::default();
        let start = async || open(Recorder::append(&path, script).unwrap(), store.clone(), &Bank::default()).await;
        let flock = start().await;
        complain(&flock, complaint).await.unwrap();
        flock.shutdown().await.unwrap();
        drop(flock);

        let flock = start().await;
        match approval {
            Some(approval) => decide(&flock, approval).await.unwrap(),
            None => tokio::time::sleep(PAST_THE_DEADLINE).await,
        }
        flock.shutdown().await.unwrap();
    }
    if std::env::var_os("RECORD").is_some() {
        std::fs::copy(&path, RECORDING).unwrap();
    }
    let lines = |path| Vec::from_iter(std::fs::read_to_string(path).unwrap().lines().map(String::from));
    assert_eq!(lines(path), lines(RECORDING.into()));
}
