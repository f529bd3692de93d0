//! The workflow: a model that looks orders up and refunds them, and an agent for the cases that nobody has decided.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use flock::prelude::*;
use flock::{Context, Engine, FlockBuilder};

#[flock_type]
pub(crate) struct Complaint {
    pub(crate) order: u32,
    pub(crate) text: String,
}

#[flock_type]
#[derive(PartialEq)]
pub(crate) enum Status {
    Refunded,
    /// A person has denied the refund.
    Denied,
    /// Nobody has approved the refund in time.
    Undecided,
}

#[flock_type]
pub(crate) struct Resolution {
    pub(crate) order: u32,
    pub(crate) status: Status,
    /// One or two sentences for the customer.
    pub(crate) letter: String,
}

#[flock_type]
pub(crate) struct Escalation {
    pub(crate) note: String,
}

/// Stands for a payment provider. It has the cents of each payment by its idempotency key.
#[derive(Clone, Default)]
pub(crate) struct Bank(pub(crate) Arc<Mutex<BTreeMap<String, u32>>>);

/// Says what was ordered, and what it cost.
#[flock_tool]
async fn look_up_order(order: u32) -> Result<&'static str, &'static str> {
    match order {
        1 => Ok("A mug, for 1200 cents."),
        2 => Ok("An espresso machine, for 48000 cents."),
        _ => Err("there is no such order"),
    }
}

/// Pays money back to the customer.
#[flock_tool(approval = |cents: &u32| *cents > 5_000, approval_within = "5m")]
async fn refund(order: u32, cents: u32, ctx: Ctx, bank: State<Bank>) -> &'static str {
    // The key stays the same if a crash has the call repeated, so a real provider would pay once.
    bank.0.lock().unwrap_or_else(PoisonError::into_inner).insert(ctx.call_id(), cents);
    println!("The bank pays {cents} cents for order {order}.");
    "The refund is paid."
}

/// Look the order up, and refund its whole price. If the refund is not made, do not try it again.
#[agent(consumes(Complaint), publishes(Resolution), tools(look_up_order, refund))]
struct Clerk;

#[agent(consumes(Resolution, where = |it| it.status == Status::Undecided), publishes(Escalation))]
async fn escalate(resolution: &Resolution) -> Escalation {
    Escalation { note: format!("Nobody has decided on order {}. Please call the customer.", resolution.order) }
}

#[workflow(inputs(Complaint), agents(Clerk, escalate), outputs(Resolution, Escalation))]
pub(crate) struct RefundDesk;

pub(crate) fn builder(engine: impl Engine, bank: Bank) -> FlockBuilder<RefundDesk> {
    RefundDesk::builder().engine(engine).state(bank).context(Context::none())
}
