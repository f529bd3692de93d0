use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

#[flock_type]
struct Plan;

/// Which team?
#[decision]
enum Route {
    Billing,
    Tech,
}

#[agent(consumes(Ticket), decides(Route), publishes(Plan))]
struct Desk;

fn main() {}
