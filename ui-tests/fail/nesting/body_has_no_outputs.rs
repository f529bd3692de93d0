use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(inputs(Order), agents(Clerk))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

fn main() {}
