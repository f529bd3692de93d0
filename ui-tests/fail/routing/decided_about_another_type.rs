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

#[agent(consumes(Ticket), publishes(Plan))]
struct Planner;

#[agent(consumes(Ticket), decides(Route))]
struct Triage;

#[agent(consumes(Plan, when(Route::Tech)))]
struct Desk;

#[workflow(inputs(Ticket), agents(Planner, Triage, Desk))]
struct Support;

fn main() {}
