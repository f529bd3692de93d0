use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(length(min = 1), length(max = 80))]
    title: String,
}

fn main() {}
