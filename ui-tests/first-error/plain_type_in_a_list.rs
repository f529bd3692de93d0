use flock::prelude::*;

struct Line {
    quantity: u32,
}

#[flock_type]
struct Order {
    #[flock(length(min = 1))]
    lines: Option<Vec<Line>>,
}

#[agent(consumes(Order))]
async fn clerk(_order: &Order) {}

#[workflow(inputs(Order), agents(clerk))]
struct Shop;

fn main() {}
