use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), name = "external")]
struct Clerk;

fn main() {}
