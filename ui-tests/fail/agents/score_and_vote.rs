use flock::prelude::*;

#[flock_type]
struct Order;

#[flock_type]
struct Stock;

#[agent(consumes(Order), publishes(Stock), best_of(3, vote, score = |_| 1))]
struct Warehouse;

fn main() {}
