use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

/// Adds.
#[flock_tool]
async fn add((a, b): (u8, u8)) -> u8 {
    a + b
}

fn main() {}
