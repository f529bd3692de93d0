use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[flock_type]
struct Invoice;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(inputs(Invoice), agents(Clerk), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

#[agent(consumes(Order), publishes(Price), workflow = Shop)]
struct Branch;

#[workflow(inputs(Order = Labelled("sales")), agents(Branch), outputs(Price))]
struct Chain;

fn main() {}
