use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(length(min = -1))]
    title: String,
}

fn main() {}
