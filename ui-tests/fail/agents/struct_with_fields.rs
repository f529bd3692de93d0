use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order))]
struct Clerk {
    desk: u8,
}

fn main() {}
