use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[flock_type]
struct Rate {}

#[agent(consumes(Order, first(Rate), first(Audit)))]
struct Clerk;

fn main() {}
