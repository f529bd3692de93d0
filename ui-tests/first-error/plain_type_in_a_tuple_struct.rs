use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
struct Numbered(u32, Line);

fn main() {}
