use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

#[agent(consumes(Order), publishes(Receipt, fan_out = 5..=2))]
struct Clerk;

fn main() {}
