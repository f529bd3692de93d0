use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[flock_type]
struct Invoice;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(inputs(Order), agents(Clerk), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Invoice), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

fn main() {}
