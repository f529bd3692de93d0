use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(pattern = "^1")]
    score: u8,
}

fn main() {}
