use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

fn examples() -> Vec<(Ticket, String)> {
    Vec::new()
}

#[agent(consumes(Ticket), publishes(Triage), examples = examples)]
struct Sorter;

fn main() {}
