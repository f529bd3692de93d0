use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[agent(consumes(Order, maybe(Audit), batch(size = 10)))]
struct Clerk;

fn main() {}
