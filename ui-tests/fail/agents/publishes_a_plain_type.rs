use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

struct Receipt;

#[agent(consumes(Order), publishes(Receipt))]
async fn clerk(_order: &Order) -> Receipt {
    todo!()
}

fn main() {}
