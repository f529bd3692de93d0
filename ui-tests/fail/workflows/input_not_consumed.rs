use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Tip {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief, Tip), agents(Writer))]
struct Newsroom;

fn main() {}
