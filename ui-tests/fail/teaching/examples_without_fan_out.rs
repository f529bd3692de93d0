use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

fn examples() -> Vec<(Ticket, Triage)> {
    Vec::new()
}

#[agent(consumes(Ticket), publishes(Triage, fan_out = 1..), examples = examples)]
struct Sorter;

fn main() {}
