use flock::prelude::*;

#[flock_type]
struct Receipt {
    id: u64,
}

#[agent(publishes(Receipt))]
struct Clerk;

fn main() {}
