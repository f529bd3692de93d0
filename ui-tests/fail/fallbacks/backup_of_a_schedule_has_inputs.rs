use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock))]
struct Estimate;

#[agent(schedule(every = "1h"), publishes(Stock), fallback = Estimate)]
struct Warehouse;

fn main() {}
