use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(min = 1)]
    score: u8,
}

fn main() {}
