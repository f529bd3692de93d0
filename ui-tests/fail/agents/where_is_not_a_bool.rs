use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, where = |order| order.id))]
struct Clerk;

fn main() {}
