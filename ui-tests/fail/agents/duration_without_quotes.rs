use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), timeout = 30)]
struct Clerk;

fn main() {}
