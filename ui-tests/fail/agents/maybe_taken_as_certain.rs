use flock::prelude::*;

#[flock_type]
struct Order {}

#[flock_type]
struct Audit {}

#[agent(consumes(Order, maybe(Audit)))]
async fn clerk(_order: &Order, _audit: &Audit) {}

fn main() {}
