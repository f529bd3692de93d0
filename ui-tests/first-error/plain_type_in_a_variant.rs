use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
enum Change {
    Cancel,
    Add { line: Line },
}

fn main() {}
