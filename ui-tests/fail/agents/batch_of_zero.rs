use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, batch(size = 0)))]
struct Clerk;

fn main() {}
