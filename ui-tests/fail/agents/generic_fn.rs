use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order))]
async fn clerk<T>(_order: &T) {
    todo!()
}

fn main() {}
