use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

fn is_quoted(_: &Triage) -> Result<(), String> {
    Ok(())
}

#[agent(consumes(Ticket), publishes(Triage, check = is_quoted))]
struct Sorter;

fn main() {}
