use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock))]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

#[workflow(inputs(Order = Private(Warehouse)), agents(Warehouse))]
struct Shop;

fn main() {}
