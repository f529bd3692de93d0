use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct SecondTry;

#[agent(consumes(Order), publishes(Price), fallback = SecondTry)]
struct Clerk;

#[workflow(inputs(Order), agents(Clerk), outputs(Price))]
struct Pricing;

fn main() {}
