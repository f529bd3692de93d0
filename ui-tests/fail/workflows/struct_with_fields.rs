use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer))]
struct Newsroom {
    city: String,
}

fn main() {}
