use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
struct Order {
    id: u64,
    line: Line,
}

fn main() {}
