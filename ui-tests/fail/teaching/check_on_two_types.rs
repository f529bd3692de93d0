use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

#[agent(consumes(Ticket), publishes(Triage, Ticket, check = is_quoted))]
struct Sorter;

fn main() {}
