use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

async fn stamp(_text: String) {}

#[agent(consumes(Order), publishes(Receipt), engine = stamp)]
struct Clerk;

fn main() {}
