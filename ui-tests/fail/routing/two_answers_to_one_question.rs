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

#[agent(consumes(Ticket), decides(Route))]
struct Triage;

#[agent(consumes(Ticket, when(Route::Tech, Route::Billing)))]
struct Desk;

#[workflow(inputs(Ticket), agents(Triage, Desk))]
struct Support;

fn main() {}
