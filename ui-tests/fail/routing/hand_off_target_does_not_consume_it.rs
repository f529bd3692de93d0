use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

#[agent(consumes(Ticket), publishes(Plan), hand_off(to(billing), by = model))]
struct Desk;

#[agent(consumes(Ticket))]
struct Billing;

#[workflow(inputs(Ticket), agents(Desk, Billing))]
struct Support;

fn main() {}
