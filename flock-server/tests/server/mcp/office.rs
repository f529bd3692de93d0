//! The workflow that these tests serve.

use std::time::Duration;

use axum::Router;
use flock_core::store::Query;
use flock_core::{
    BoxError, CascadeState, Ctx, EngineReply, EngineRequest, Flock, Result, agent, flock_tool, flock_type, workflow,
};
use serde_json::json;

use crate::shop::staffed;

/// Orders an item.
///
/// Gives its invoice.
#[flock_type(name = "office.Order")]
struct Order {
    item: String,
    #[flock(range(min = 1, max = 100))]
    quantity: u32,
}

#[flock_type]
struct Invoice {
    total: u32,
}

#[flock_type]
struct Margin(u32);

#[flock_type]
struct Payment {}

#[flock_type]
struct Note(String);

#[agent(consumes(Order), publishes(Invoice), per_tenant)]
async fn billing(order: &Order) -> Result<Invoice, BoxError> {
    match &*order.item {
        "slow" => tokio::time::sleep(Duration::from_secs(3600)).await,
        "broken" => return Err("postgres://admin:hunter2@db is down".into()),
        "cursed" => panic!("hunter2"),
        _ => {}
    }
    Ok(Invoice { total: order.quantity * 3 })
}

#[agent(consumes(Invoice), publishes(Margin, visibility = Labelled("finance")), per_tenant)]
async fn pricing(invoice: &Invoice) -> Margin {
    Margin(invoice.total / 3)
}

#[agent(consumes(Margin, where = |it| it.0 == 13), labels("finance"), per_tenant)]
async fn audit(_: &Margin) -> Result<(), BoxError> {
    Err("unlucky".into())
}

#[agent(consumes(Invoice, Payment, where = |it: &Invoice| it.total == 6), publishes(Note))]
async fn shipping(_: &Invoice, _: &Payment) -> Note {
    Note("shipped".into())
}

/// Has the draft judged. The text says in which way.
#[flock_type]
struct Draft(String);

#[flock_type]
enum Tone {
    /// As among friends.
    Warm,
    Cold,
}

/// How good is it?
#[flock_type]
struct Verdict {
    /// More is better.
    #[flock(range(max = 5))]
    stars: u8,
    tone: Option<Tone>,
    #[serde(default)]
    also: Vec<Tone>,
    #[serde(default)]
    pages: Vec<u32>,
}

#[flock_type]
struct Signature(bool);

#[flock_type]
struct Contract(String);

#[agent(consumes(Draft), publishes(Note), asks(Draft -> Verdict, Contract -> Signature), per_tenant)]
async fn editor(draft: &Draft, ctx: Ctx) -> Result<Note> {
    let sign = |name: &str| ctx.ask(Contract(name.into())).into_future();
    Ok(Note(match &*draft.0 {
        "in turn" => format!("{} {}", sign("first").await?.0, sign("second").await?.0),
        "at once" => format!("{:?}", tokio::try_join!(sign("first"), sign("second")).map(|(a, b)| (a.0, b.0))?),
        "in a hurry" => format!("{:?}", ctx.ask(Contract("now".into())).within(Duration::from_secs(5)).await?),
        _ => {
            let Verdict { stars, tone, also, pages } = ctx.ask(draft.clone()).await?;
            format!("{stars} {tone:?} {also:?} {pages:?}")
        }
    }))
}

#[flock_type]
struct Complaint;

/// Pays an order back.
#[flock_tool(approval, approval_by = "finance")]
async fn refund(cents: u32) -> u32 {
    cents
}

#[agent(consumes(Complaint), publishes(Note), tools(refund), engine = calls_its_tool)]
struct Clerk;

async fn calls_its_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let result = request.tools().await?[0].call(request.ctx(), json!({ "cents": 900 })).await;
    Ok(EngineReply::new().with(Note(result.map_or_else(|error| error.to_string(), |it| it.to_string()))))
}

#[workflow(
    inputs(Order, Payment, Draft, Complaint),
    agents(billing, pricing, audit, shipping, editor, Clerk),
    outputs(Invoice, Margin, Note)
)]
struct Office;

pub(super) async fn office() -> (Flock, Router) {
    let flock: Flock = Office::builder().build().await.unwrap().into();
    (flock.clone(), staffed(flock).mcp("/mcp").router())
}

/// The state of each call's cascade, oldest first.
pub(super) async fn states(flock: &Flock) -> Vec<CascadeState> {
    let mut states = Vec::new();
    for input in flock.query(Query::new().produced_by("external")).await.unwrap() {
        if input.parents().is_empty() {
            states.push(flock.status(input.correlation_id()).await.unwrap().state());
        }
    }
    states
}
