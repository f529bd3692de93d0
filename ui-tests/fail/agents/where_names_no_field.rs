use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, where = |order| order.total > 0))]
struct Clerk;

fn main() {}
