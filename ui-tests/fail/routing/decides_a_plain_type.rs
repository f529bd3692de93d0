use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

#[agent(consumes(Ticket), decides(Plan))]
struct Desk;

fn main() {}
