use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer.named("second")))]
struct Newsroom;

fn main() {}
