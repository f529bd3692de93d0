//! What format 5 has added, in a store of its own: a journal with each kind of entry, questions, an unsure decision,
//! a deadline and the flock's budget. The fixture never changes; `stores/format.rs` says how one is written.

use std::path::Path;

use axum::routing::post;
use axum::{Json, Router};
use flock::prelude::*;
use flock::stores::Sqlite;
use flock::{Approval, BoxError, Budget, FailureKind};
use serde_json::{Value, json};

use super::decisions::{Team, Ticket, routed, routing};
use super::*;

#[flock_type]
struct Order(u32);

#[flock_type]
struct Veto;

/// Finds the order.
#[flock_tool]
async fn look_up(effects: State<Effects>) -> u32 {
    effects.add("look_up");
    900
}

/// Pays money back.
#[flock_tool(approval, approval_within = "100years", approval_by = "finance")]
async fn refund(cents: u32, effects: State<Effects>) -> u32 {
    effects.add("refund");
    cents
}

#[agent(consumes(Claim), publishes(Payout), tools(look_up, refund), asks(Offer -> Verdict))]
async fn desk(claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<Payout, BoxError> {
    let quote = async {
        effects.add("quote");
        Ok::<_, BoxError>(2 * claim.0)
    };
    let quote = ctx.step("quote", quote).await?;
    assert!(ctx.ask(Offer(quote)).await?.0);
    Ok(ctx.generate(&Offer(quote)).await?)
}

#[agent(consumes(Order, maybe(Veto), deadline = "100years"))]
async fn ship(order: &Order, veto: Option<&Veto>, effects: State<Effects>) {
    effects.add(format!("order {} is vetoed: {}", order.0, veto.is_some()));
}

/// It calls each tool in turn, and then replies. Each turn takes 1,000 tokens.
async fn model(effects: Effects, request: Value) -> Json<Value> {
    let results = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count();
    effects.add(format!("turn {}", results + 1));
    let (message, reason) = match [("look_up", "{}"), ("refund", r#"{"cents": 900}"#)].get(results) {
        Some((name, arguments)) => {
            let call = json!({ "id": name, "type": "function", "function": { "name": name, "arguments": arguments } });
            (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls")
        }
        None => (json!({ "role": "assistant", "content": r#"{"Payout": 900}"# }), "stop"),
    };
    let usage = json!({ "prompt_tokens": 990, "completion_tokens": 10 });
    Json(json!({ "choices": [{ "message": message, "finish_reason": reason }], "usage": usage }))
}

async fn on(path: &Path, budget: Budget) -> (Flock, Effects) {
    let effects = Effects::default();
    let seen = effects.clone();
    let mock = Router::new().route("/chat/completions", post(move |Json(request)| model(seen, request)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let engine = Llm::new("openai/m").base_url(format!("http://{}", listener.local_addr().unwrap())).api_key("mock");
    tokio::spawn(axum::serve(listener, mock).into_future());
    let builder = routing().agent(desk).agent(ship).engine(engine).state(effects.clone()).budget(budget);
    (builder.store(Sqlite::open(path).await.unwrap()).build().await.unwrap(), effects)
}

async fn write(path: &Path) {
    let (flock, effects) = on(path, Budget::new().tokens(100_000)).await;
    flock.publish(Claim(450)).correlation_id("claim").await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    only_question(&flock).await;
    flock.publish(Ticket(5)).await.unwrap();
    flock.publish(Order(7)).correlation_id("order").await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(effects.list(), ["quote", "turn 1", "look_up", "turn 2"]);
}

async fn check(path: &Path) {
    let (flock, effects) = on(path, Budget::new().tokens(100_000)).await;
    let [call, ticket] = inbox_once_idle(&flock).await.try_into().unwrap();
    assert!(call.deadline().is_some() && call.answerers() == ["finance"]);
    flock.answer(ticket.id(), Team::Tech).await.unwrap();
    assert_eq!(routed(&flock).await, ["anyone", "tech"]);
    flock.answer(call.id(), Approval::granted()).await.unwrap();
    assert_eq!(payouts(&flock).await, [900]);
    assert_eq!(flock.status("claim").await.unwrap().runs()[0].usage().input_tokens(), Some(2970));
    flock.publish(Veto).correlation_id("order").await.unwrap();
    flock.shutdown().await.unwrap();
    assert_eq!(effects.list(), ["refund", "turn 3", "order 7 is vetoed: true"]);

    // The last turn alone would have left room for another.
    let (flock, effects) = on(path, Budget::new().tokens(3000)).await;
    flock.publish(Claim(1)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    assert_eq!(flock.run_until_idle().await.unwrap_err().report().failures()[0].kind(), FailureKind::Budget);
    assert_eq!(effects.list(), ["quote"]);
}

#[tokio::test]
async fn a_stored_one_and_a_new_one_resume() {
    crate::stores::format::check_new_and_stored("waiting", "5", write, check).await;
}
