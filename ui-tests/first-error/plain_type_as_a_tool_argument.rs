use flock::prelude::*;

struct Line {
    quantity: u32,
}

/// Counts the items of an order.
#[flock_tool]
async fn count(lines: &[Line]) -> u32 {
    lines.iter().map(|line| line.quantity).sum()
}

fn main() {}
