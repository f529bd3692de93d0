use flock::prelude::*;

#[flock_type]
fn review() {}

fn main() {}
