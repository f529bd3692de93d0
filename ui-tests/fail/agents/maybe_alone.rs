use flock::prelude::*;

#[flock_type]
struct Audit {}

#[agent(consumes(maybe(Audit)))]
struct Clerk;

fn main() {}
