//! SIGKILL at each boundary of a run that has a step, two model turns and an approval.

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use flock::{Approval, BoxError, ToolOutcome};
use serde_json::{Value, json};

use super::*;
use crate::kills::{Checkpoints, Kills, flock_under_test, reach};

const KILLS: Kills = Kills {
    process: "waiting::kills::the_process_under_test",
    calls: &["quote", "turn-1", "refund", "turn-2"],
    between: &["started", "quoted", "waiting", "answered", "approved", "generated", "finished"],
    routes: || Router::new().route("/chat/completions", post(complete)),
};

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

/// Sees the one claim through.
#[tokio::test]
async fn the_process_under_test() {
    let builder = |url: String| Flock::builder().agent(desk).engine(Llm::new("openai/m").base_url(url).api_key("mock"));
    let Some(flock) = flock_under_test(builder).await else { return };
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

async fn complete(State(points): State<Checkpoints>, Json(request): Json<Value>) -> Json<Value> {
    let has_result = request["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool");
    points.pass(if has_result { "turn-2" } else { "turn-1" }).await;
    let call =
        json!({ "id": "c", "type": "function", "function": { "name": "refund", "arguments": r#"{"cents": 900}"# } });
    let (message, reason) = match has_result {
        true => (json!({ "role": "assistant", "content": r#"{"Payout": 900}"# }), "stop"),
        false => (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls"),
    };
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
    Json(json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": usage }))
}

#[tokio::test]
async fn only_a_call_in_flight_is_repeated_on_sqlite() {
    KILLS.on_sqlite().await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn only_a_call_in_flight_is_repeated_on_postgres() {
    KILLS.on_postgres().await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn only_a_call_in_flight_is_repeated_on_temporal() {
    KILLS.on_temporal().await;
}
