use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[flock_type]
struct Payment {}

#[agent(consumes(Order, maybe(Audit, Payment)))]
struct Clerk;

fn main() {}
