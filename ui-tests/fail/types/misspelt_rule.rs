use flock::prelude::*;

#[flock_type]
struct Review {
    #[flock(lenght(max = 80))]
    title: String,
}

fn main() {}
