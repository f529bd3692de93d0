use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Refund;

#[flock_type]
struct Price;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(inputs(Order), agents(Clerk), outputs(Price))]
struct Pricing;

#[agent(consumes(Refund), publishes(Price), workflow = Pricing)]
struct Pricer;

fn main() {}
