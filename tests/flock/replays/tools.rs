//! What a tool did to its run is in a replay too.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use flock::store::{Query, RunQuery};
use flock::{ToolOutcome, Visibility};

use super::*;

const FORMAT_3: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/recording-3.jsonl");

#[flock_type]
struct Note(String);

#[flock_type]
struct Filed(Option<String>);

type Handle = Arc<OnceLock<Flock>>;

/// Looks the customer up.
#[flock_tool]
async fn look_up(ctx: Ctx) -> flock::Result<usize> {
    let notes = ctx.query(Query::new().of::<Note>().correlation_id(ctx.correlation_id())).await?;
    let message = ctx.ancestor::<Message>().await?;
    let plan = ctx.get::<String>("plan").await?;
    ctx.set("customer", &format!("{} notes on {}", notes.len(), plan.unwrap_or_default()))?;
    Ok(message.map_or(0, |message| message.0.len()))
}

/// Never works.
#[flock_tool]
async fn broken() -> Result<(), &'static str> {
    Err("it is down")
}

/// Leaves a note.
#[flock_tool]
async fn leave_note(handle: State<Handle>) -> flock::Result<()> {
    handle.get().unwrap().publish(Note("called".into())).await.map(drop)
}

/// Counts the notes.
#[flock_tool]
async fn count_notes(handle: State<Handle>) -> flock::Result<usize> {
    Ok(handle.get().unwrap().get_by_type::<Note>().await?.len())
}

/// Counts the runs so far.
#[flock_tool]
async fn count_runs(ctx: Ctx) -> flock::Result<usize> {
    Ok(ctx.history().await?.len())
}

#[agent(consumes(Message), publishes(Reply), tools(look_up, broken))]
struct Clerk;

#[agent(consumes(Note))]
async fn planner(_: &Note, ctx: Ctx, plan: State<&'static str>) -> flock::Result<()> {
    ctx.set("plan", *plan)
}

#[agent(consumes(Reply), publishes(Filed))]
async fn filer(_: &Reply, ctx: Ctx) -> flock::Result<Filed> {
    Ok(Filed(ctx.get("customer").await?))
}

async fn calls_every_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
    for tool in request.tools().await? {
        _ = tool.call(request.ctx(), json!({})).await;
    }
    reply("done")
}

/// The state that the next agent finds, the visibility of the reply, and the record of the calls.
type Outcome = (Option<String>, Visibility, Vec<(String, ToolOutcome)>);

async fn serve(engine: impl Engine, note: &str, plan: &'static str) -> Result<Outcome, String> {
    let builder = Flock::builder().agent(Clerk).agent(planner).agent(filer).state(plan);
    let flock = builder.context(flock::Context::none()).engine(engine).build().await.unwrap();
    flock.publish(Note(note.into())).correlation_id("chat").await.unwrap();
    flock.publish(Note("private".into())).correlation_id("chat").visibility(staff()).await.unwrap();
    idle(&flock).await?;
    flock.publish(Message("hello".into())).correlation_id("chat").await.unwrap();
    idle(&flock).await?;
    let run = flock.runs(RunQuery::new().agent("clerk")).await.unwrap().remove(0);
    let calls = run.tool_calls().iter().map(|call| (call.tool().to_owned(), call.outcome())).collect();
    let filed = flock.get_by_type::<Filed>().await.unwrap().remove(0);
    Ok((filed.0.clone(), last_reply(&flock).await.visibility().clone(), calls))
}

fn staff() -> Visibility {
    Visibility::private(["clerk", "filer"])
}

fn expected() -> Result<Outcome, String> {
    let calls = vec![("look_up".into(), ToolOutcome::Succeeded), ("broken".into(), ToolOutcome::Failed)];
    Ok((Some("2 notes on gold".into()), staff(), calls))
}

#[tokio::test]
async fn a_replay_has_the_state_the_visibility_and_the_record_of_the_tool_calls() {
    let file = NamedTempFile::new().unwrap();
    assert_eq!(serve(Recorder::create(&file, calls_every_tool).unwrap(), "vip", "gold").await, expected());
    assert_eq!(serve(Replay::open(&file).unwrap(), "vip", "gold").await, expected());
    assert_eq!(serve(Replay::open(&file).unwrap().call_tools(), "vip", "gold").await, expected());
    assert!(!std::fs::read_to_string(&file).unwrap().contains("vip"));

    to_format_2(&file);
    assert_fails(serve(Replay::open(&file).unwrap(), "vip", "gold").await, "what the tool `look_up` did");
    assert_eq!(serve(Replay::open(&file).unwrap().call_tools(), "vip", "gold").await, expected());
}

#[tokio::test]
async fn a_replay_of_format_3_compares_what_the_tools_read() {
    let replay = || Replay::open(FORMAT_3).unwrap();
    assert_eq!(serve(replay(), "vip", "gold").await, expected());
    assert_fails(serve(replay(), "new", "gold").await, "what a `ctx.query(..)` found");
    assert_fails(serve(replay(), "vip", "free").await, "the state \"plan\"");
}

#[tokio::test]
async fn what_only_a_real_call_repeats_fails_without_one() {
    #[agent(consumes(Message), publishes(Reply), tools(leave_note))]
    struct Publisher;
    #[agent(consumes(Message), publishes(Reply), tools(count_runs))]
    struct Historian;
    #[agent(consumes(Message), publishes(Reply), tools(count_notes))]
    struct Onlooker;

    async fn notes(builder: FlockBuilder) -> Result<usize, String> {
        let handle = Handle::default();
        let flock = builder.state(handle.clone()).build().await.unwrap();
        handle.get_or_init(|| flock.clone()).publish(Message("hello".into())).await.unwrap();
        idle(&flock).await?;
        Ok(flock.get_by_type::<Note>().await.unwrap().len())
    }

    let cases: [(fn() -> FlockBuilder, _, _); 3] = [
        (|| Flock::builder().agent(Publisher), 1, "a tool has used a `Flock` handle"),
        (|| Flock::builder().agent(Onlooker), 0, "a tool has used a `Flock` handle"),
        (|| Flock::builder().agent(Historian), 0, "a tool has called `ctx.history()`"),
    ];
    for (builder, count, reason) in cases {
        let file = NamedTempFile::new().unwrap();
        assert_eq!(notes(builder().engine(Recorder::create(&file, calls_every_tool).unwrap())).await, Ok(count));
        assert_fails(notes(builder().engine(Replay::open(&file).unwrap())).await, reason);
        assert_eq!(notes(builder().engine(Replay::open(&file).unwrap().call_tools())).await, Ok(count));
    }
}

#[tokio::test]
async fn each_candidate_gets_its_own_reply_with_real_tools() {
    #[agent(consumes(Message), publishes(Reply), tools(broken), best_of(3, vote))]
    struct Voter;

    let count = AtomicU32::new(0);
    let votes = move |_| std::future::ready(reply(count.fetch_add(1, Ordering::Relaxed).min(1)));
    let file = NamedTempFile::new().unwrap();
    let voter = || Flock::builder().agent(Voter);
    assert_eq!(chat(voter().engine(Recorder::create(&file, votes).unwrap()), &[&["a"]]).await.unwrap(), ["1"]);
    assert_eq!(chat(voter().engine(Replay::open(&file).unwrap().call_tools()), &[&["a"]]).await.unwrap(), ["1"]);
    to_format_2(&file);
    assert_eq!(chat(voter().engine(Replay::open(&file).unwrap()), &[&["a"]]).await.unwrap(), ["1"]);
}

#[tokio::test]
async fn a_second_read_that_found_something_else_needs_real_calls() {
    /// Counts the notes.
    #[flock_tool]
    async fn before(ctx: Ctx) -> flock::Result<usize> {
        Ok(ctx.query(Query::new().of::<Note>()).await?.len())
    }

    /// Counts the notes, once it may.
    #[flock_tool(approval)]
    async fn after(ctx: Ctx) -> flock::Result<usize> {
        Ok(ctx.query(Query::new().of::<Note>()).await?.len())
    }

    #[agent(consumes(Message), publishes(Reply), tools(before, after))]
    struct Clerk;

    async fn visibility(engine: impl Engine) -> Result<Visibility, String> {
        let flock = Flock::builder().agent(Clerk).engine(engine).build().await.unwrap();
        flock.publish(Message("hello".into())).await.unwrap();
        idle(&flock).await?;
        flock.publish(Note("private".into())).visibility(staff()).await.unwrap();
        for call in flock.inbox().await.unwrap() {
            flock.answer(call.id(), flock::Approval::granted()).await.unwrap();
        }
        idle(&flock).await?;
        Ok(last_reply(&flock).await.visibility().clone())
    }

    let file = NamedTempFile::new().unwrap();
    assert_eq!(visibility(Recorder::create(&file, calls_every_tool).unwrap()).await, Ok(staff()));
    assert_fails(visibility(Replay::open(&file).unwrap()).await, "a tool has read something again");
    assert_eq!(visibility(Replay::open(&file).unwrap().call_tools()).await, Ok(staff()));
}

#[tokio::test]
async fn a_round_that_was_read_is_compared() {
    #[agent(consumes(Reply), publishes(Message, fan_out = 0..=1))]
    async fn again(reply: &Reply, last: State<&'static str>) -> Vec<Message> {
        Vec::from_iter((reply.0 != *last).then(|| Message("go".into())))
    }

    async fn tells_round(request: EngineRequest) -> Result<EngineReply, BoxError> {
        reply(request.ctx().round())
    }

    let file = NamedTempFile::new().unwrap();
    let until =
        async |builder: FlockBuilder, last: &'static str| chat(builder.agent(again).state(last), &[&["go"]]).await;
    assert_eq!(until(desk(Recorder::create(&file, tells_round).unwrap()), "2").await.unwrap(), ["2"]);
    assert_eq!(until(desk(Replay::open(&file).unwrap()), "2").await.unwrap(), ["2"]);
    assert_fails(until(desk(Replay::open(&file).unwrap()), "3").await, "in the round of its loop");
}
