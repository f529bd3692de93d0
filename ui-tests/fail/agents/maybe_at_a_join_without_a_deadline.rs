use flock::prelude::*;

#[flock_type]
struct Order {
    id: u32,
}

#[flock_type]
struct Payment {
    id: u32,
}

#[agent(consumes(Order, maybe(Payment), join(by = id)))]
struct Clerk;

fn main() {}
