use flock::prelude::*;

#[flock_type]
struct Ticket {
    text: String,
}

#[flock_type]
struct Triage {
    quote: String,
}

#[agent(consumes(Ticket), publishes(Triage))]
struct Sorter;

fn teach(ticket: Ticket) {
    _ = Flock::builder().examples(Sorter, [(ticket, "billing")]);
}

fn main() {}
