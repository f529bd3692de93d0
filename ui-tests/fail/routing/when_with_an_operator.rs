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

#[agent(consumes(Ticket, when(Route::Tech && Urgent::YES)))]
struct Desk;

fn main() {}
