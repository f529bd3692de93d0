use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Objection {}

#[agent(consumes(Order, maybe(Objection)))]
struct Clerk;

#[workflow(inputs(Order, Objection), agents(Clerk))]
struct Shop;

fn main() {}
