//! SIGKILL at each boundary of a run that has a step, two model turns and an approval.
//!
//! The process is this test binary, started again. It tells a server in the test of each point that it reaches, and of
//! each call that it makes. The server counts those, and holds the process at the point where it is to be killed.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use flock::prelude::*;
use flock::stores::{Postgres, Sqlite};
use flock::temporal::Temporal;
use flock::{Approval, BoxError, ToolOutcome};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::*;
use crate::stores::postgres::{SERVER, url_of};

const MOCK: &str = "FLOCK_TEST_KILLS_MOCK";
const STORE: &str = "FLOCK_TEST_KILLS_STORE";
const QUEUE: &str = "FLOCK_TEST_KILLS_QUEUE";

/// The calls that cost something, in their order.
const CALLS: [&str; 4] = ["quote", "turn-1", "refund", "turn-2"];
/// The points before, between and after them.
const BETWEEN: [&str; 7] = ["started", "quoted", "waiting", "answered", "approved", "generated", "finished"];

async fn reach(point: &'static str) -> Result<(), BoxError> {
    let tell = move || {
        let mut stream = std::net::TcpStream::connect(std::env::var(MOCK)?)?;
        write!(stream, "GET /at/{point} HTTP/1.0\r\n\r\n")?;
        Ok(stream.read_to_end(&mut Vec::new()).map(drop)?)
    };
    tokio::task::spawn_blocking(tell).await?
}

/// Pays money back.
#[flock_tool(approval)]
async fn refund(cents: u32) -> Result<u32, BoxError> {
    reach("approved").await?;
    reach("refund").await.map(|()| cents)
}

#[agent(consumes(Claim), publishes(Payout), tools(refund))]
async fn desk(claim: &Claim, ctx: Ctx) -> Result<Payout, BoxError> {
    reach("started").await?;
    let quote = ctx.step("quote", async { reach("quote").await.map(|()| 2 * claim.0) }).await?;
    reach("quoted").await?;
    let payout = ctx.generate(&Offer(quote)).await?;
    reach("generated").await.map(|()| payout)
}

/// Sees the one claim through, on the store that the environment names. Without one it has nothing to do.
#[tokio::test]
async fn the_process_under_test() {
    let (Ok(mock), Ok(store)) = (std::env::var(MOCK), std::env::var(STORE)) else { return };
    let builder =
        Flock::builder().agent(desk).engine(Llm::new("openai/m").base_url(format!("http://{mock}")).api_key("mock"));
    let mut builder = match store.starts_with("postgres") {
        true => builder.store(Postgres::connect(&store).await.unwrap()),
        false => builder.store(Sqlite::open(&store).await.unwrap()),
    };
    if let Ok(queue) = std::env::var(QUEUE) {
        let temporal = Temporal::new(&queue).address(std::env::var("FLOCK_TEST_TEMPORAL_ADDRESS").unwrap());
        builder = builder.temporal(temporal.heartbeat_timeout(Duration::from_secs(3)));
    }
    let flock = builder.build().await.unwrap();
    flock.publish(Claim(450)).id("claim").correlation_id("c").await.unwrap();
    flock.wait("c").await.unwrap();
    for item in flock.inbox().await.unwrap() {
        reach("waiting").await.unwrap();
        flock.answer(item.id(), Approval::granted()).await.unwrap();
        reach("answered").await.unwrap();
    }
    flock.wait("c").await.unwrap();
    reach("finished").await.unwrap();

    let status = flock.status("c").await.unwrap();
    let [run] = status.runs() else { panic!("{status:?}") };
    assert_eq!((status.state(), run.attempts(), run.usage().input_tokens()), (CascadeState::Completed, 1, Some(20)));
    assert_eq!(Vec::from_iter(run.tool_calls().iter().map(|call| call.outcome())), [ToolOutcome::Succeeded]);
    assert_eq!(flock.get_by_type::<flock::ToolCall>().await.unwrap().len(), 1, "the person was asked again");
    assert_eq!(payouts(&flock).await, [900]);
    flock.shutdown().await.unwrap();
}

/// Counts the points that the process reaches. It never lets it pass `held` the first time.
#[derive(Clone)]
struct Checkpoints {
    counts: Arc<Mutex<BTreeMap<String, u32>>>,
    held: &'static str,
    /// Gets a message once the process is held.
    holding: mpsc::Sender<()>,
}

impl Checkpoints {
    async fn pass(&self, point: &str) {
        let count = *self.counts.lock().unwrap().entry(point.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        // An answer wakes the run, which must not get to its next call before the process has said so.
        let is_racing = self.held == "answered" && point == "approved" && !self.holding.is_closed();
        if point == self.held && count == 1 {
            self.holding.send(()).await.unwrap();
        } else if !is_racing {
            return;
        }
        std::future::pending().await
    }

    async fn complete(self, request: Value) -> Json<Value> {
        let has_result = request["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
        self.pass(if has_result { "turn-2" } else { "turn-1" }).await;
        let call = json!({ "id": "c", "type": "function", "function": { "name": "refund", "arguments": r#"{"cents": 900}"# } });
        let (message, reason) = match has_result {
            true => (json!({ "role": "assistant", "content": r#"{"Payout": 900}"# }), "stop"),
            false => (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls"),
        };
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
        Json(json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": usage }))
    }
}

/// Kills the process at `point`, lets a second one finish, and checks how often each call was made.
async fn kill_at(point: &'static str, environment: Vec<(&'static str, String)>) {
    let (holding, mut is_held) = mpsc::channel(1);
    let checkpoints = Checkpoints { counts: Arc::default(), held: point, holding };
    let (points, model) = (checkpoints.clone(), checkpoints.clone());
    let mock = Router::new()
        .route("/at/{point}", get(async move |Path(point): Path<String>| points.pass(&point).await))
        .route("/chat/completions", post(move |Json(request)| model.complete(request)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("kills::the_process_under_test").envs(environment).stdout(Stdio::piped());
    command.env(MOCK, listener.local_addr().unwrap().to_string());
    tokio::spawn(axum::serve(listener, mock).into_future());

    let mut first = command.spawn().unwrap();
    let held = tokio::time::timeout(Duration::from_secs(180), is_held.recv()).await;
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(held.is_ok(), "the process did not get to `{point}`");
    drop(is_held);
    let second = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    assert!(second.status.success(), "after `{point}`: {}", String::from_utf8_lossy(&second.stdout));

    let counts = checkpoints.counts.lock().unwrap();
    let expected = CALLS.map(|call| if call == point { 2 } else { 1 });
    assert_eq!(CALLS.map(|call| counts[call]), expected, "{CALLS:?} after a kill at `{point}`");
}

fn every_point() -> impl Iterator<Item = &'static str> {
    CALLS.into_iter().chain(BETWEEN)
}

#[tokio::test]
async fn only_a_call_in_flight_is_repeated_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    for point in every_point() {
        kill_at(point, vec![(STORE, folder.path().join(point).display().to_string())]).await;
    }
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn only_a_call_in_flight_is_repeated_on_postgres() {
    let _server = SERVER.read().await;
    for point in every_point() {
        kill_at(point, vec![(STORE, url_of(&format!("k{:x}", fastrand::u64(..))).await)]).await;
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn only_a_call_in_flight_is_repeated_on_temporal() {
    let _server = SERVER.read().await;
    // Side by side, since each waits for Temporal to notice its worker's death.
    let mut kills = tokio::task::JoinSet::new();
    for point in every_point() {
        let queue = format!("k{:x}", fastrand::u64(..));
        kills.spawn(kill_at(point, vec![(STORE, url_of(&queue).await), (QUEUE, queue)]));
    }
    kills.join_all().await;
}
