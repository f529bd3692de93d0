use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[agent(consumes(Ticket, watch("observation:slack*")))]
struct Desk;

#[workflow(inputs(Ticket), agents(Desk))]
struct Support;

fn main() {}
