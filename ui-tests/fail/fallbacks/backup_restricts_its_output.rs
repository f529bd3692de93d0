use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock), visibility = Labelled("sales"))]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

fn main() {}
