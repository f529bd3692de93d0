use std::collections::HashMap;

use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
#[derive(PartialEq, Eq, Hash)]
struct Product(String);

#[flock_type]
struct Order {
    lines: HashMap<Product, Line>,
}

fn main() {}
