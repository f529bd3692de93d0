use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, join(by = id)))]
struct Clerk;

fn main() {}
