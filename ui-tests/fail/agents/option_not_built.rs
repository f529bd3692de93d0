use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, watch("orders.*")))]
struct Clerk;

fn main() {}
