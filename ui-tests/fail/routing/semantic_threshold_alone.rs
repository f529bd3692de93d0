use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[agent(consumes(Ticket, semantic_threshold = 0.6))]
struct Desk;

fn main() {}
