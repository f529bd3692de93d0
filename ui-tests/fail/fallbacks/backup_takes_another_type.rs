use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[flock_type]
struct Quote;

#[agent(consumes(Quote), publishes(Stock))]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

#[workflow(inputs(Order), agents(Warehouse))]
struct Shop;

fn main() {}
