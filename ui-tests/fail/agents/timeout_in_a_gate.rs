use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Payment {}

#[agent(consumes(Order, Payment, timeout = "2d"))]
struct Clerk;

fn main() {}
