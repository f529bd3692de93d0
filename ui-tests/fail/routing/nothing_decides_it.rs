use flock::prelude::*;

#[flock_type]
struct Ticket {
    body: String,
}

/// Which team?
#[decision]
enum Route {
    Billing,
    Tech,
}

/// Needed today?
#[decision]
struct Urgent;

#[agent(consumes(Ticket), decides(Route))]
struct Triage;

#[agent(consumes(Ticket, when(Route::Tech, Urgent::YES)))]
struct Desk;

#[workflow(inputs(Ticket), agents(Triage, Desk))]
struct Support;

fn main() {}
