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

#[agent(consumes(Ticket), decides(Route, threshold = 80))]
struct Desk;

fn main() {}
