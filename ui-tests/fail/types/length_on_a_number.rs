use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(length(max = 3))]
    score: u8,
}

fn main() {}
