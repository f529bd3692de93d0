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

#[agent(consumes(Ticket, batch(size = 5)), decides(Route))]
struct Desk;

fn main() {}
