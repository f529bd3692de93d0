use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, Order, Order))]
async fn clerk(_orders: [Order; 2]) {
    todo!()
}

fn main() {}
