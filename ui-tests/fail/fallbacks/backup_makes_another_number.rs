use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock, fan_out = 2))]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

fn main() {}
