use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Price;

#[flock_type]
struct Rate;

#[agent(schedule(every = "1h"), publishes(Rate))]
struct Ticker;

#[agent(consumes(Order), publishes(Price))]
struct Clerk;

#[workflow(inputs(Order), agents(Ticker, Clerk), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), tools(Pricing))]
struct Assistant;

fn main() {}
