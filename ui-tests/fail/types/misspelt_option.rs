use flock::prelude::*;

#[flock_type(nmae = "shop.Review")]
struct Review {}

fn main() {}
