use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(range(min = 1))]
    title: String,
}

fn main() {}
