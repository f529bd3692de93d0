use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order), model = "openai/gpt-4.1")]
async fn clerk(_order: &Order) {
    todo!()
}

fn main() {}
