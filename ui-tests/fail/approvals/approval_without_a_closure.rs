use flock::prelude::*;

/// Pays money back.
#[flock_tool(approval = "large")]
async fn refund(cents: u32) -> u32 {
    cents
}

fn main() {}
