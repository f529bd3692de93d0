use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), context = "none")]
struct Clerk;

fn main() {}
