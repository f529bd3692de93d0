use flock::prelude::*;

/// Pays money back.
#[flock_tool(approval, approval_within = "soon")]
async fn refund(cents: u32) -> u32 {
    cents
}

fn main() {}
