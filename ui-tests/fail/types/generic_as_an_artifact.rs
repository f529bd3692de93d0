use flock::prelude::*;

#[flock_type]
struct Page<T> {
    items: Vec<T>,
}

#[agent(consumes(Page<String>))]
async fn index(_page: &Page<String>) {}

fn main() {}
