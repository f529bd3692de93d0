use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[agent(consumes(Ticket, semantic_match = "refunds", semantic_field = text))]
struct Desk;

fn main() {}
