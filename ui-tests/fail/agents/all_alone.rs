use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(all(Order)))]
struct Clerk;

fn main() {}
