use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[agent(consumes(Order))]
async fn clerk(order: &Order) {
    let id = std::rc::Rc::new(order.id);
    tokio::task::yield_now().await;
    println!("{id}");
}

fn main() {}
