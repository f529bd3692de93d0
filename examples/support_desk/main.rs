//! A support desk that needs no API key. It routes each ticket to a team, or to a supervisor if the model is unsure,
//! and quotes its facts.
//!
//! ```text
//! cargo run --release --features local --example support_desk -- [tickets.csv]
//! ```
//!
//! A `.csv` or `.tsv` file needs a column such as `subject` or `body`. Any other file has one ticket on each line.

mod desk;
mod facts;
mod inbox;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use flock::engines::LlmError;
use flock::eval::TunedExamples;
use flock::prelude::*;
use flock::{BoxError, Engine, Failure};

use crate::desk::{Assignment, MODEL, SupportDesk, Ticket, Triage};
use crate::facts::Facts;

const SHOWN_CHARACTERS: usize = 90;

#[tokio::main]
async fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match sort(&paths, Llm::new(MODEL), facts::model(), &mut io::stdout()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A ticket that fails does not stop the others.
async fn sort(
    paths: &[PathBuf],
    deciding: impl Engine,
    writing: impl Engine,
    out: &mut impl Write,
) -> Result<(), BoxError> {
    let mut tickets = if paths.is_empty() { inbox::lines(include_str!("tickets.txt")) } else { Vec::new() };
    for path in paths {
        tickets.extend(inbox::read(path).map_err(|reason| format!("{}: {reason}", path.display()))?);
    }

    let examples = TunedExamples::from_json(Triage, include_str!("triage.json"))?;
    let builder = SupportDesk::builder().decision_model(deciding).engine(writing).tuned_examples(&examples);
    let flock = builder.build().await?;
    let mut unsorted = 0;
    // One at a time, so that each ticket's lines appear as soon as it is done.
    for text in tickets {
        if !sort_one(&flock, text, out).await? {
            unsorted += 1;
        }
    }
    if unsorted == 0 { Ok(()) } else { Err(format!("{unsorted} of the tickets could not be sorted").into()) }
}

/// Whether the ticket has reached a desk. It does so also if its facts could not be quoted.
async fn sort_one(flock: &Flock<SupportDesk>, text: String, out: &mut impl Write) -> Result<bool, BoxError> {
    let ticket = flock.publish(Ticket { text }).await?;
    writeln!(out, "{}", shortened(&ticket.text))?;
    let outcome = flock.run_until_idle().await;
    let failures = outcome.as_ref().unwrap_or_else(|failed| failed.report()).failures();
    let (of_clerk, of_routing): (Vec<_>, Vec<_>) = failures.iter().partition(|failure| failure.agent() == "clerk");

    let cascade = ticket.correlation_id();
    for assignment in flock.get_in_cascade::<Assignment>(cascade).await? {
        writeln!(out, "  -> {}: {}", assignment.produced_by(), assignment.reason)?;
    }
    for failure in &of_routing {
        writeln!(out, "  -> {}", one_line(&failure.to_string()))?;
    }
    for facts in flock.get_in_cascade::<Facts>(cascade).await? {
        for (name, quotation) in facts.quotations() {
            let words = facts::find(&ticket, quotation).ok_or("a quotation has not been checked")?;
            writeln!(out, "     {name}: \"{}\"", one_line(words))?;
        }
    }
    for failure in of_clerk {
        writeln!(out, "     no facts: {}", one_line(cause(failure)))?;
    }
    Ok(of_routing.is_empty())
}

/// Leaves out the model's last reply, whose quotations have not passed the check.
fn cause(failure: &Failure) -> &str {
    match failure.error().and_then(|error| error.downcast_ref()) {
        Some(LlmError::InvalidReply { fault, .. }) => fault,
        _ => failure.message(),
    }
}

fn shortened(text: &str) -> String {
    let shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
    one_line(&shown) + if shown.len() < text.len() { "…" } else { "" }
}

/// A customer's words must not move the cursor, start a line or reverse the text.
fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}
