use flock::prelude::*;

#[flock_type]
struct Review<'a> {
    title: &'a str,
}

fn main() {}
