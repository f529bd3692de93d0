use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[flock_type]
struct Quote;

#[agent(consumes(Order), publishes(Quote))]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

fn main() {}
