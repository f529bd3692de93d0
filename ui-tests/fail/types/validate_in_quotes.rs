use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(validate = "polite")]
    title: String,
}

fn main() {}
