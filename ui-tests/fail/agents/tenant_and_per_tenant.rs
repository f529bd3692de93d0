use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), tenant = "acme", per_tenant)]
struct Clerk;

fn main() {}
