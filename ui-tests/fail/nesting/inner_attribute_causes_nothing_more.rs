use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(input(Order), agents(Clerk), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

fn main() {}
