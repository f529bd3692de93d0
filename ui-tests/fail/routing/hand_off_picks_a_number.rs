use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

async fn pick(_: &Plan, _: Ctx) -> u32 {
    0
}

#[agent(consumes(Ticket), publishes(Plan), hand_off(to(billing), by = pick))]
struct Desk;

fn main() {}
