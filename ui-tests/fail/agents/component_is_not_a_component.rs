use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

struct Guard;

#[agent(consumes(Order), components(Guard))]
struct Clerk;

fn main() {}
