use flock::prelude::*;

#[flock_type(migrate = upgrade)]
struct Order {
    id: u64,
}

fn main() {}
