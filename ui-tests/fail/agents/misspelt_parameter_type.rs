use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order))]
async fn clerk(_order: &Ordre) {
    todo!()
}

fn main() {}
