use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
struct Priced<Price> {
    price: Price,
    line: Line,
}

fn main() {}
