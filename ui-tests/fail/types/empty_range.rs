use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(range(min = 10, max = 1))]
    score: u8,
}

fn main() {}
