//! A support desk that sorts tickets with no API key, and sends those that the model is unsure of to a supervisor.
//!
//! ```text
//! cargo run --release --features local --example support_desk -- [tickets.csv]
//! ```
//!
//! A `.csv` or `.tsv` file needs a column such as `subject` or `body`. Any other file has one ticket on each line.

mod inbox;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use flock::prelude::*;
use flock::{BoxError, Engine, decision};

const MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";
const SHOWN_CHARACTERS: usize = 90;

#[flock_type]
struct Ticket {
    text: String,
}

/// Which team should handle this support ticket?
#[decision]
enum Route {
    /// Charges, invoices, payments and refunds.
    Billing,
    /// Bugs, errors and crashes in the app or on the site.
    Tech,
    /// Deliveries, tracking, and lost or damaged parcels.
    Shipping,
    /// Signing in, passwords, profiles and users.
    Account,
}

#[flock_type]
struct Assignment {
    /// What the model made of the ticket.
    reason: String,
}

#[agent(consumes(Ticket), decides(Route, threshold = 0.8))]
struct Triage;

#[agent(consumes(Ticket, when(Route::Billing)), publishes(Assignment))]
async fn accounting(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::Tech | Route::Account)), publishes(Assignment))]
async fn helpdesk(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::Shipping)), publishes(Assignment))]
async fn warehouse(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

#[agent(consumes(Ticket, when(Route::UNSURE)), publishes(Assignment))]
async fn supervisor(_: &Ticket, ctx: Ctx) -> flock::Result<Assignment> {
    assign(&ctx)
}

fn assign(ctx: &Ctx) -> flock::Result<Assignment> {
    Ok(Assignment { reason: (*ctx.decision::<Route>()?).to_string() })
}

#[workflow(inputs(Ticket), agents(Triage, accounting, helpdesk, warehouse, supervisor), outputs(Assignment))]
struct SupportDesk;

#[tokio::main]
async fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match sort(&paths, Llm::new(MODEL), &mut io::stdout()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A ticket that fails does not stop the others.
async fn sort(paths: &[PathBuf], model: impl Engine, out: &mut impl Write) -> Result<(), BoxError> {
    let mut tickets = if paths.is_empty() { inbox::lines(include_str!("tickets.txt")) } else { Vec::new() };
    for path in paths {
        tickets.extend(inbox::read(path).map_err(|reason| format!("{}: {reason}", path.display()))?);
    }

    let flock = SupportDesk::builder().decision_model(model).build().await?;
    let mut failed = 0;
    // One at a time, so that each line appears as soon as its ticket is sorted.
    for text in tickets {
        let ticket = flock.publish(Ticket { text }).await?;
        writeln!(out, "{}", one_line(&ticket.text))?;
        if let Err(failure) = flock.run_until_idle().await {
            failed += 1;
            failure.report().failures().iter().try_for_each(|failure| writeln!(out, "  -> {failure}"))?;
        }
        for assignment in flock.get_by_type::<Assignment>().await? {
            if assignment.correlation_id() == ticket.correlation_id() {
                writeln!(out, "  -> {}: {}", assignment.produced_by(), assignment.reason)?;
            }
        }
    }
    if failed == 0 { Ok(()) } else { Err(format!("{failed} of the tickets could not be sorted").into()) }
}

/// A customer's words must not move the cursor, start a line or reverse the text.
fn one_line(text: &str) -> String {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
    shown.replace(is_control, " ") + if shown.len() < text.len() { "…" } else { "" }
}
