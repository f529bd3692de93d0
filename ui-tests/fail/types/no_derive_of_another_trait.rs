use flock::prelude::*;

#[flock_type(no_derive(PartialEq))]
struct Review {}

fn main() {}
