use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[agent(consumes(Order), publishes(Price), visibility = Private("auditor"))]
struct Clerk;

#[agent(consumes(Price))]
struct Auditor;

#[workflow(inputs(Order), agents(Clerk, Auditor), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

fn main() {}
