use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[agent(consumes(Order, all(Payment), batch(size = 5)))]
struct Clerk;

fn main() {}
