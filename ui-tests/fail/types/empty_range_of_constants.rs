use flock::prelude::*;

const LOWEST: u8 = 10;

#[flock_type]
struct Review {
    #[flock(range(min = LOWEST, max = 1))]
    score: u8,
}

fn main() {}
