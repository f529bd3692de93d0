use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, where = id > 0))]
struct Clerk;

fn main() {}
