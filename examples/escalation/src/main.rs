//! Turns a support ticket into a report that may go to a vendor. It needs no model and no key.
//!
//! It uses the workflow of the crate in `examples/redaction` twice: as the body of an agent, and from a fn.
//!
//! ```text
//! cargo run -p flock-escalation -- run examples/escalation/tickets.jsonl
//! cargo run -p flock-escalation -- graph   # with a frame for each use
//! cargo run -p flock-escalation -- mcp     # serves it to an MCP client on stdio
//! ```

use std::process::ExitCode;

use flock::prelude::*;
use redaction::{Redacted, Redacting, Text};

/// Writes a report for a vendor from a support ticket, without e-mail addresses, card numbers and phone numbers.
#[flock_type]
struct Ticket {
    /// What the customer first wrote.
    description: String,
    /// What was added since, oldest first.
    #[serde(default)]
    comments: Vec<String>,
}

/// A ticket as a vendor may read it.
#[flock_type]
struct VendorReport {
    problem: String,
    comments: Vec<String>,
    /// How many addresses and numbers were taken out.
    removed: usize,
}

#[agent(consumes(Ticket), publishes(Text), labels("support"))]
async fn describe(ticket: &Ticket) -> Text {
    Text(ticket.description.clone())
}

// The library's agents do not have the label. Without `delegates`, this does not compile.
#[agent(consumes(Text), publishes(Redacted), workflow = Redacting, labels("support"), delegates)]
struct Redactor;

// Its `visibility` is the one place where something leaves the support team, and `check` lists it.
#[agent(
    consumes(Ticket, Redacted),
    publishes(VendorReport, visibility = Public),
    calls(Redacting),
    labels("support"),
    delegates
)]
async fn report(ticket: &Ticket, problem: &Redacted, ctx: Ctx) -> flock::Result<VendorReport> {
    let mut report = VendorReport { problem: problem.text.clone(), comments: Vec::new(), removed: problem.removed };
    for comment in &ticket.comments {
        let redacted: Redacted = ctx.call(Redacting, Text(comment.clone())).await?;
        report.comments.push(redacted.text);
        report.removed += redacted.removed;
    }
    Ok(report)
}

#[workflow(inputs(Ticket = Labelled("support")), agents(describe, Redactor, report), outputs(VendorReport))]
struct Escalation;

#[tokio::main]
async fn main() -> ExitCode {
    flock::cli(Escalation::builder()).await
}
