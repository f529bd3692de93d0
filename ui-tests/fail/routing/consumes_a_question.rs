use flock::prelude::*;

/// Which team?
#[decision]
enum Route {
    Billing,
    Tech,
}

#[agent(consumes(Route))]
struct Desk;

fn main() {}
