use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Ordre, where = |order| order.id > 0))]
struct Clerk;

fn main() {}
