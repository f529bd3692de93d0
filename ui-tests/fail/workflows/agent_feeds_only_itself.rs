use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), consumes(Draft), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer))]
struct Newsroom;

fn main() {}
