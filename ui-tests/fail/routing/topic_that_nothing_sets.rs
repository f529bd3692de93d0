use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

#[agent(consumes(Ticket), publishes(Plan, topic = "plan.draft"))]
struct Planner;

#[agent(consumes(Plan, watch("plans.*")))]
struct Desk;

#[workflow(inputs(Ticket), agents(Planner, Desk))]
struct Support;

fn main() {}
