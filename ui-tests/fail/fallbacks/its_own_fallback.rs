use flock::prelude::*;

#[flock_type]
struct Order;

#[agent(consumes(Order), fallback = Warehouse)]
struct Warehouse;

fn main() {}
