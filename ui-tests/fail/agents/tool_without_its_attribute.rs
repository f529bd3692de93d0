use flock::prelude::*;

#[flock_type]
struct Order {
    id: u64,
}

async fn search(query: String) -> String {
    query
}

#[agent(consumes(Order), tools(search))]
struct Clerk;

fn main() {}
