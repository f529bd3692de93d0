use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[agent(consumes(Order, Payment))]
async fn clerk(_order: &Order) {
    todo!()
}

fn main() {}
