use flock::prelude::*;

fn polite(title: &str) -> bool {
    !title.contains('!')
}

#[flock_type]
struct Review {
    #[flock(validate = polite)]
    title: String,
}

fn main() {}
