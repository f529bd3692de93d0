use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), retries = 2, retries = 3)]
struct Clerk;

fn main() {}
