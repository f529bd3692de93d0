use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

#[flock_type]
struct Payment {
    id: u64,
}

#[flock_type]
struct Receipt {
    id: u64,
}

#[agent(consumes(Order), publishes(Receipt))]
struct Clerk;

async fn submit(flock: Flock) -> flock::Result<()> {
    flock.invoke(Clerk, Payment { id: 1 }).await?;
    Ok(())
}

fn main() {}
