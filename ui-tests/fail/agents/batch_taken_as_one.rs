use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order, batch(size = 5)))]
async fn clerk(_order: &Order) {
    todo!()
}

fn main() {}
