use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), mcp("files"))]
async fn clerk(_order: &Order) {}

fn main() {}
