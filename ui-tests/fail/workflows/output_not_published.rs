use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer), outputs(Article))]
struct Newsroom;

fn main() {}
