use flock::prelude::*;

#[flock_type]
struct Receipt {
    id: u64,
}

struct Order;

#[agent(consumes(Order), publishes(Receipt))]
async fn clerk(_order: &Order) -> Receipt {
    todo!()
}

fn main() {}
