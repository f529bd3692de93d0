use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[agent(consumes(Order, Payment, where = |order| order.id > 0))]
struct Clerk;

fn main() {}
