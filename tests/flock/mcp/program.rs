//! The `flock::cli` program that the tests of the MCP server start.

use std::sync::atomic::{AtomicUsize, Ordering};

use flock::BoxError;
use flock::prelude::*;

/// Takes an order, and gives its invoice.
#[flock_type]
struct Order {
    item: String,
    #[flock(range(min = 1, max = 100))]
    quantity: u32,
}

#[flock_type]
struct Invoice {
    total: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Invoice>,
}

/// How many runs were dropped before their end.
static STOPPED: AtomicUsize = AtomicUsize::new(0);

struct CountsAsStopped;

impl Drop for CountsAsStopped {
    fn drop(&mut self) {
        STOPPED.fetch_add(1, Ordering::Relaxed);
    }
}

#[agent(consumes(Order), publishes(Invoice))]
async fn billing(order: &Order) -> Result<Invoice, BoxError> {
    println!("billing prints {}", order.item);
    match &*order.item {
        "broken" => Err("the password hunter2 was refused".into()),
        "endless" => {
            let _guard = CountsAsStopped;
            std::future::pending().await
        }
        _ => Ok(Invoice { total: order.quantity * 3, parts: vec![Invoice { total: 3, parts: Vec::new() }] }),
    }
}

#[flock_type]
struct Census;

#[flock_type]
struct Stopped(usize);

#[agent(consumes(Census), publishes(Stopped))]
async fn counter(_: &Census) -> Stopped {
    Stopped(STOPPED.load(Ordering::Relaxed))
}

#[flock_type]
struct Draft(String);

#[flock_type]
enum Tone {
    Warm,
    Cold,
}

#[flock_type]
struct Verdict {
    #[flock(range(max = 5))]
    stars: u8,
    tone: Option<Tone>,
    pages: Vec<u32>,
}

#[flock_type]
struct Note(String);

#[agent(consumes(Draft), publishes(Note), asks(Draft -> Verdict))]
async fn editor(draft: &Draft, ctx: Ctx) -> flock::Result<Note> {
    let Verdict { stars, tone, pages } = ctx.ask(draft.clone()).await?;
    Ok(Note(format!("{stars} {tone:?} {pages:?}")))
}

#[workflow(inputs(Order, Census, Draft), agents(billing, counter, editor), outputs(Invoice, Stopped, Note))]
struct Office;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    flock::cli(Office::builder()).await
}
