use flock::prelude::*;

/// Pays money back.
#[flock_tool(approval = |cents: &u64| *cents > 100)]
async fn refund(cents: u32) -> u32 {
    cents
}

fn main() {}
