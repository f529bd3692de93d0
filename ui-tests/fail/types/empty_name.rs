use flock::prelude::*;

#[flock_type(name = "")]
struct Review {}

fn main() {}
