use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(pattern = "^[A-Z")]
    title: String,
}

fn main() {}
