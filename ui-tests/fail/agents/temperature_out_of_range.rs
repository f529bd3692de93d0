use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), temperature = 70)]
struct Clerk;

fn main() {}
