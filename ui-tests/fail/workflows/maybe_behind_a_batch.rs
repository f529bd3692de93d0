use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[agent(consumes(Order, batch(size = 10)), publishes(Audit, fan_out = each))]
struct Auditor;

#[agent(consumes(Order, maybe(Audit)))]
struct Clerk;

#[workflow(inputs(Order), agents(Auditor, Clerk))]
struct Shop;

fn main() {}
