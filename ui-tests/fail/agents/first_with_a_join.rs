use flock::prelude::*;

#[flock_type]
struct Order {
    id: u32,
}

#[flock_type]
struct Rate {
    id: u32,
}

#[agent(consumes(Order, first(Rate), join(by = id)))]
struct Clerk;

fn main() {}
