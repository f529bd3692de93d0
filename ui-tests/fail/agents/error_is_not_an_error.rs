use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

#[agent(consumes(Order), publishes(Receipt))]
async fn clerk(_order: &Order) -> Result<Receipt, u8> {
    todo!()
}

fn main() {}
