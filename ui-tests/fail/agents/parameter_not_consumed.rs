use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[agent(consumes(Order))]
async fn clerk(_order: &Order, _payment: &Payment) {
    todo!()
}

fn main() {}
