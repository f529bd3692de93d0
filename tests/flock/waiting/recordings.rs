//! Records runs that wait, and replays them with and without their tools.

use flock::testing::{Recorder, Replay};
use flock::{Approval, BoxError, Charge, Engine};
use serde_json::json;

use super::*;

const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/recording-2.jsonl");

/// Sends money.
#[flock_tool(approval)]
async fn transfer(cents: u32, effects: State<Effects>) -> &'static str {
    effects.add(cents);
    "the account is 12345"
}

#[agent(consumes(Claim), publishes(Payout), tools(transfer))]
struct Teller;

async fn model_call(request: &EngineRequest, turn: &str) -> flock::Result<()> {
    let call = async {
        request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 5, output: 2 });
        Ok(())
    };
    request.turn(turn, call).await
}

async fn transfers(request: EngineRequest) -> Result<EngineReply, BoxError> {
    model_call(&request, "first").await?;
    let result = request.tools().await?[0].call(request.ctx(), json!({ "cents": 900 })).await;
    model_call(&request, "second").await?;
    Ok(EngineReply::new().with(Payout(result.map_or(0, |_| 900))))
}

/// The payout or the failure, the number of model calls, and the transfers.
async fn settle(engine: impl Engine, approval: Approval) -> (Result<u32, String>, u64, Vec<String>) {
    let office = Office::default();
    let flock = office.open(Flock::builder().agent(Teller).engine(engine)).await;
    flock.publish(Claim(1)).await.unwrap();
    if flock.run_until_idle().await.is_ok_and(|report| !report.waiting().is_empty()) {
        flock.answer(only_question(&flock).await.id(), approval).await.unwrap();
    }
    _ = flock.run_until_idle().await;
    let run = flock.runs(flock::store::RunQuery::new()).await.unwrap().remove(0);
    let payout = match run.failure() {
        Some(failure) => Err(failure.message().to_owned()),
        None => Ok(payouts(&flock).await[0]),
    };
    (payout, run.usage().calls(), office.effects.list())
}

#[tokio::test(start_paused = true)]
async fn a_replay_of_format_2_follows_the_recording_whose_results_match() {
    let replay = || Replay::open(FORMAT_2).unwrap();
    assert_eq!(settle(replay().call_tools(), Approval::granted()).await, (Ok(900), 2, vec!["900".into()]));
    assert_eq!(settle(replay().call_tools(), Approval::denied("no")).await, (Ok(0), 2, vec![]));
    let error = settle(replay().call_tools(), Approval::denied("never")).await.0.unwrap_err();
    assert!(error.contains("the tool `transfer` gave a result that"), "{error}");
    assert_eq!(settle(replay(), Approval::denied("it is not asked")).await, (Ok(900), 2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_recording_has_the_calls_from_before_a_wait_and_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("replies.jsonl");
    for approval in [Approval::granted(), Approval::denied("no")] {
        assert_eq!(settle(Recorder::append(&path, transfers).unwrap(), approval).await.1, 2);
    }
    let recorded = std::fs::read_to_string(&path).unwrap();
    assert!(!recorded.contains("account"), "{recorded}");
    let replayed = settle(Replay::open(&path).unwrap().call_tools(), Approval::denied("no")).await;
    assert_eq!(replayed, (Ok(0), 2, vec![]));

    std::fs::write(&path, recorded.replace("\"version\":3", "\"version\":1")).unwrap();
    let error = settle(Replay::open(&path).unwrap().call_tools(), Approval::granted()).await.0.unwrap_err();
    assert!(error.contains("lacks the tool calls; record it again"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_reply_from_before_a_question_is_recorded_once() {
    #[agent(consumes(Claim), asks(Offer -> Verdict))]
    async fn drafter(claim: &Claim, ctx: Ctx) -> flock::Result<()> {
        let offer: Offer = ctx.generate(claim).await?;
        ctx.ask(offer).await.map(drop)
    }

    async fn offers(request: EngineRequest) -> flock::Result<EngineReply> {
        model_call(&request, "only").await.map(|()| EngineReply::new().with(Offer(5)))
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let flock = Flock::builder().agent(drafter).engine(Recorder::create(&file, offers).unwrap()).build().await.unwrap();
    flock.publish(Claim(1)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let recorded = std::fs::read_to_string(&file).unwrap();
    assert_eq!((recorded.lines().count(), recorded.matches("test/m").count()), (1, 1), "{recorded}");
}

#[tokio::test(start_paused = true)]
async fn a_way_that_a_recording_lacks_is_recorded_and_nobody_is_asked_twice() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let replay = || Replay::open(&file).unwrap().call_tools();
    assert_eq!(settle(replay().or_record(transfers), Approval::denied("no")).await, (Ok(0), 2, vec![]));
    // The replay makes the transfer before it finds that it has no line for that result.
    let (payout, _, effects) = settle(replay().or_record(transfers), Approval::granted()).await;
    assert_eq!((payout, effects), (Ok(900), vec!["900".into()]));
    assert_eq!(settle(replay(), Approval::granted()).await, (Ok(900), 2, vec!["900".into()]));
    assert_eq!(settle(replay(), Approval::denied("no")).await, (Ok(0), 2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn context_that_arrives_during_a_wait_is_compared() {
    #[agent(consumes(Claim), publishes(Payout), tools(transfer), context = flock::Context::cascade().of::<Offer>())]
    struct Listener;

    async fn listens(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.context().await?;
        transfers(request).await
    }

    async fn with_offer(engine: impl Engine, offer: u32) -> Result<(), String> {
        let flock = Office::default().open(Flock::builder().agent(Listener).engine(engine)).await;
        flock.publish(Claim(1)).correlation_id("case").await.unwrap();
        flock.run_until_idle().await.map_err(|error| error.to_string())?;
        flock.publish(Offer(offer)).correlation_id("case").await.unwrap();
        flock.answer(only_question(&flock).await.id(), Approval::granted()).await.unwrap();
        flock.run_until_idle().await.map(drop).map_err(|error| error.to_string())
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let replay = || Replay::open(&file).unwrap();
    with_offer(Recorder::create(&file, listens).unwrap(), 1).await.unwrap();
    with_offer(replay().call_tools(), 1).await.unwrap();
    let error = with_offer(replay().call_tools(), 2).await.unwrap_err();
    assert!(error.contains("in its context after a wait"), "{error}");
    let error = with_offer(replay(), 1).await.unwrap_err();
    assert!(error.contains("the context changed during a wait"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn the_record_of_replayed_tool_calls_outlasts_a_later_question() {
    #[flock_tool]
    /// Gives the limit.
    async fn limit() -> u32 {
        5
    }

    #[agent(consumes(Claim), asks(Offer -> Verdict), tools(limit))]
    async fn drafter(claim: &Claim, ctx: Ctx) -> flock::Result<()> {
        let offer: Offer = ctx.generate(claim).await?;
        ctx.ask(offer).await.map(drop)
    }

    async fn offers(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.tools().await?[0].call(request.ctx(), json!({})).await?;
        Ok(EngineReply::new().with(Offer(5)))
    }

    async fn tools_called(engine: impl Engine) -> Vec<String> {
        let flock = Office::default().open(Flock::builder().agent(drafter).engine(engine)).await;
        flock.publish(Claim(1)).await.unwrap();
        flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        let run = flock.runs(flock::store::RunQuery::new()).await.unwrap().remove(0);
        run.tool_calls().iter().map(|call| call.tool().to_owned()).collect()
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(tools_called(Recorder::create(&file, offers).unwrap()).await, ["limit"]);
    assert_eq!(tools_called(Replay::open(&file).unwrap()).await, ["limit"]);
}
