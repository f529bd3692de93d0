use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

#[agent(consumes(Ticket), publishes(Triage, check = |triage| Err(triage.quote.clone())))]
struct Sorter;

fn main() {}
