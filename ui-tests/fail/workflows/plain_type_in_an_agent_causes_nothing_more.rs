use flock::prelude::*;

#[flock_type]
struct Brief {}

struct Draft;

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer))]
struct Newsroom;

fn main() {}
