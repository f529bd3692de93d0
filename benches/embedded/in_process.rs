//! The embedded model's side, through a flock. Each sample builds a new flock, whose prefix cache is empty.

use std::time::Instant;

use flock::Event;
use flock::prelude::*;

use crate::{Result, Speed, Ticket, Timed};

#[flock_type]
enum Team {
    Account,
    Billing,
    Shipping,
    Tech,
}

/// Sends a ticket to its team. These are tickets that have been sorted:
#[agent(consumes(Ticket), publishes(Team))]
pub(crate) struct Router;

#[flock_type]
struct Summary {
    /// What the customers have asked for, at length.
    #[flock(length(min = 250))]
    text: String,
}

/// Sums up tickets.
#[agent(consumes(Ticket), publishes(Summary), max_tokens = 120)]
struct Reporter;

pub(crate) struct TwoCalls {
    pub(crate) first_seconds: f64,
    pub(crate) second_seconds: f64,
    /// The tokens of the second call.
    pub(crate) input_tokens: u64,
    pub(crate) cached_tokens: u64,
}

/// Routes two different tickets under the same instructions. Each time is that of a whole call, with its answer.
pub(crate) async fn two_calls(llm: &Llm, instructions: &str) -> Result<TwoCalls> {
    let flock = Flock::builder().engine(llm.clone()).agent(Router).instructions(Router, instructions).build().await?;
    let call = async |text: &str| -> Result<_> {
        let started = Instant::now();
        flock.publish(Ticket { text: text.to_owned() }).await?;
        let usage = flock.run_until_idle().await?.usage();
        Ok((started.elapsed().as_secs_f64(), usage))
    };
    let (first_seconds, first) = call("My card was charged twice on Monday.").await?;
    let (second_seconds, both) = call("The parcel has not come yet.").await?;
    if first.cached_tokens() > 0 || both.calls() != 2 {
        return Err(format!("expected a call without the cache and one with it, but they used: {both}").into());
    }
    let input_tokens = both.input_tokens().unwrap_or_default() - first.input_tokens().unwrap_or_default();
    Ok(TwoCalls { first_seconds, second_seconds, input_tokens, cached_tokens: both.cached_tokens() })
}

/// Reading lasts from the publish to the first streamed token, and writing from there to the last. Also gives the text
/// of the prompt.
pub(crate) async fn speed(llm: &Llm, text: &str) -> Result<(Speed, String)> {
    let builder = || Flock::builder().engine(llm.clone().stream(true)).agent(Reporter);
    let ticket = || Ticket { text: text.to_owned() };
    let flock = builder().build().await?;

    let started = Instant::now();
    let mut following = flock.publish(ticket()).follow().await?;
    let mut arrivals = Vec::new();
    while let Some(event) = following.next().await {
        if let Event::Token { .. } = event {
            arrivals.push(started.elapsed().as_secs_f64());
        }
    }
    let usage = flock.run_until_idle().await?.usage();
    let ([first, .., last], Some(input_tokens), 1) = (&arrivals[..], usage.input_tokens(), usage.calls()) else {
        return Err(format!("expected one call that streams its answer, but it used: {usage}").into());
    };
    let reading = Timed { tokens: input_tokens, seconds: *first };
    let writing = Timed { tokens: arrivals.len() as u64 - 1, seconds: last - first };

    // The preview has the options before the turns, and the schema after them, which the model does not read.
    let preview = builder().prompt(Reporter, ticket()).await?;
    let turns = preview.split_once("--- system").and_then(|(_, rest)| rest.split_once("--- schema"));
    Ok((Speed { reading, writing }, turns.ok_or("the prompt's preview has no turns")?.0.to_owned()))
}
