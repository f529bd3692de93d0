use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock), fallback = Guess)]
struct Estimate;

#[agent(consumes(Order), publishes(Stock), fallback = Estimate)]
struct Warehouse;

#[agent(consumes(Order), publishes(Stock))]
struct Guess;

fn main() {}
