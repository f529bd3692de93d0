use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, priority = 1))]
struct Clerk;

fn main() {}
