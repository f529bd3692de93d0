use flock::prelude::*;

/// Pays money back.
#[flock_tool(approval = |amount: &u32| *amount > 100)]
async fn refund(cents: u32) -> u32 {
    cents
}

fn main() {}
