use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: String,
}

#[agent(consumes(Order, Payment, join(by = id)))]
struct Clerk;

fn main() {}
