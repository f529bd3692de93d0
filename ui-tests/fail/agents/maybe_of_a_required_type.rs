use flock::prelude::*;

#[flock_type]
struct Order {}

#[agent(consumes(Order, maybe(Order)))]
struct Clerk;

fn main() {}
