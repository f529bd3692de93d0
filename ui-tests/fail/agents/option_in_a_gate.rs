use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[agent(consumes(Order, Option<Audit>))]
struct Clerk;

fn main() {}
