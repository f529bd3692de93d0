use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

#[agent(consumes(Order), publishes(Receipt), best_of(3, score = |receipt| receipt.id.to_string()))]
struct Clerk;

fn main() {}
