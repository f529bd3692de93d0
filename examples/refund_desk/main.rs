//! A model refunds orders. A large refund waits for a person, also across a restart, and escalates after five minutes.
//!
//! ```text
//! cargo run --features sqlite --example refund_desk               # pays a small refund, asks about a large one, ends
//! cargo run --features sqlite --example refund_desk -- approve    # or `deny`
//! cargo run --features sqlite --example refund_desk               # or this, five minutes later: it escalates
//! rm -r .flock/refund_desk                                        # to begin anew
//! ```
//!
//! With `DEFAULT_MODEL=openai/gpt-4.1` and its key, a real model does the work. Otherwise its replies come from
//! `recording.jsonl`, while the tools, the store and the wait are real. No model has written that file: it records the
//! script in `tests.rs`, whose token counts are made up.

mod desk;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use flock::prelude::*;
use flock::stores::Sqlite;
use flock::testing::Replay;
use flock::{Approval, BoxError, ToolCall};

use self::desk::{Bank, Complaint, Escalation, RefundDesk, Resolution};

const FOLDER: &str = ".flock/refund_desk";
const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/refund_desk/recording.jsonl");
const COMPLAINTS: [(u32, &str); 2] = [(1, "My mug came in pieces."), (2, "The espresso machine leaks.")];
/// The model is told the reason, so the recording fits only this one.
const REASON: &str = "we repair machines first";

/// With its id, a complaint that the store has already is not published again.
async fn complain(flock: &Flock<RefundDesk>, (order, text): (u32, &str)) -> flock::Result<()> {
    flock.publish(Complaint { order, text: text.to_owned() }).id(format!("complaint-{order}")).await?;
    flock.run_until_idle().await?;
    Ok(())
}

async fn decide(flock: &Flock<RefundDesk>, approval: Approval) -> flock::Result<()> {
    // A question whose time ran out while no process was there leaves the inbox now.
    flock.run_until_idle().await?;
    match flock.inbox().limit(1).await?.first() {
        Some(item) => _ = flock.answer(item.id(), approval).by("the manager").await?,
        None => println!("No refund waits for a decision."),
    }
    flock.run_until_idle().await?;
    Ok(())
}

async fn show(flock: &Flock<RefundDesk>) -> flock::Result<()> {
    for resolution in flock.get_by_type::<Resolution>().await? {
        println!("Order {}, {:?}: {:?}", resolution.order, resolution.status, resolution.letter);
    }
    for escalation in flock.get_by_type::<Escalation>().await? {
        println!("Escalated: {}", escalation.note);
    }
    for item in flock.inbox().await? {
        let call = item.subject().parse::<ToolCall>()?;
        let left = item.deadline().and_then(|end| end.duration_since(SystemTime::now()).ok()).unwrap_or_default();
        println!("The {} wants to call {} with {}.", item.agent(), call.tool, call.arguments);
        println!("Start this again with `approve` or `deny`, within {} seconds.", left.as_secs());
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let approval = match std::env::args().nth(1).as_deref() {
        None => None,
        Some("approve") => Some(Approval::granted()),
        Some("deny") => Some(Approval::denied(REASON)),
        Some(_) => return Err("this takes `approve`, `deny` or nothing".into()),
    };
    let builder = match std::env::var_os("DEFAULT_MODEL") {
        Some(_) => desk::builder(Llm::from_env(), Bank::default()),
        None => desk::builder(Replay::open(RECORDING)?.call_tools(), Bank::default()),
    };
    std::fs::create_dir_all(FOLDER)?;
    let flock = builder.store(Sqlite::open(format!("{FOLDER}/desk.db")).await?).build().await?;
    match approval {
        Some(approval) => decide(&flock, approval).await?,
        None => {
            for complaint in COMPLAINTS {
                complain(&flock, complaint).await?;
            }
        }
    }
    show(&flock).await?;
    flock.shutdown().await?;
    Ok(())
}
