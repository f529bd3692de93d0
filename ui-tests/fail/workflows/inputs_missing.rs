use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(agents(Writer))]
struct Newsroom;

fn main() {}
