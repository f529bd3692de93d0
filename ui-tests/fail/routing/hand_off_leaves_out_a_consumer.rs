use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

#[agent(consumes(Ticket), publishes(Plan), hand_off(to(billing), by = model))]
struct Desk;

#[agent(consumes(Plan))]
struct Billing;

#[agent(consumes(Plan))]
struct Tech;

#[workflow(inputs(Ticket), agents(Desk, Billing, Tech))]
struct Support;

fn main() {}
