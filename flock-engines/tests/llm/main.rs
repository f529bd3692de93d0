//! `Llm` through a flock: against a mock on loopback, and against real models when scripts/test-services runs.
#![allow(clippy::unwrap_used)]

mod answers;
mod caching;
mod checks;
mod decisions;
mod each;
mod examples;
mod failures;
mod files;
mod formats;
mod history;
mod journal;
#[cfg(feature = "mcp")]
mod mcp;
mod mock;
mod ollama;
mod options;
mod outputs;
mod production;
mod real;
mod sdks;
mod settings;
mod spans;
mod streams;
mod text;
mod tools;
mod wire;
mod workflows;

use flock_core::{Flock, agent, flock_type};
use flock_engines::{Llm, LlmError};

/// A message from a customer.
#[flock_type]
struct Ticket {
    /// What the customer wrote.
    text: String,
}

/// What to do about a ticket.
#[flock_type(name = "desk.Triage")]
#[derive(PartialEq)]
struct Triage {
    /// The problem in a few words.
    #[flock(length(min = 1, max = 40))]
    title: String,
    #[flock(range(min = 1, max = 5))]
    urgency: u8,
}

/// Sorts support tickets.
#[agent(consumes(Ticket), publishes(Triage))]
struct Sorter;

const VALID: &str = r#"{"title": "Jam", "urgency": 2}"#;

fn expected() -> Triage {
    Triage { title: "Jam".into(), urgency: 2 }
}

fn ticket() -> Ticket {
    Ticket { text: "The printer says \"jam\".\nPlease help.".into() }
}

async fn triage(llm: Llm) -> flock_core::Result<Triage> {
    Flock::builder().agent(Sorter).engine(llm).build().await?.invoke(Sorter, ticket()).await
}

/// The typed error, as a program finds it.
fn cause(error: &flock_core::Error) -> &LlmError {
    let flock_core::Error::Invoke(failure) = error else { panic!("no run failed: {error}") };
    failure.error().and_then(|error| error.downcast_ref()).unwrap_or_else(|| panic!("no LlmError in {error}"))
}
