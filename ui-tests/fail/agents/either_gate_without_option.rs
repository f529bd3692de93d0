use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[agent(consumes(Order), consumes(Payment))]
async fn clerk(_order: Option<&Order>, _payment: &Payment) {
    todo!()
}

fn main() {}
