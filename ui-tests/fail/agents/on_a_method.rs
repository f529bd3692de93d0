use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

struct Office;

impl Office {
    #[agent(consumes(Order))]
    async fn clerk(&self, _order: &Order) {}
}

fn main() {}
