use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

#[flock_type]
struct Refund {
    id: u64,
}

#[agent(consumes(Order), publishes(Receipt, Refund))]
async fn clerk(_order: &Order) -> (Refund, Receipt) {
    todo!()
}

fn main() {}
