use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

#[agent(consumes(Ticket), publishes(Triage), examples = vec![])]
struct Sorter;

fn main() {}
