use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), retrys = 2)]
struct Clerk;

fn main() {}
