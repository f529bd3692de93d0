use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

/// Needed today?
#[decision]
struct Urgent;

#[agent(consumes(Ticket, when(Urgent)))]
struct Desk;

fn main() {}
