use flock::prelude::*;

#[flock_type]
#[flock(length(max = 80))]
struct Title(String);

fn main() {}
